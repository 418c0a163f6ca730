/* The rows of each of a worker's steps. They follow from the seed, the worker and the step's number alone. */
#ifndef CORE_ENGINE_SAMPLER_H
#define CORE_ENGINE_SAMPLER_H

#include "core/engine/partition.h"

typedef struct {
    share rows;
    uint64_t batch_size, batches; /* the latter in one pass */
    uint64_t key;
    bool shuffle;
    uint32_t *order; /* of one pass; NULL if orders are computed row by row */
    uint64_t pass;   /* which one that is */
} sampler;

uint64_t batches_per_pass(const settings *set, const share *rows);

void sampler_start(sampler *order, arena *memory, const settings *set, const partition *parts,
                   uint32_t worker);

/* Writes the row numbers of a step, and returns how many there are. */
uint64_t sampler_rows(sampler *order, uint64_t step, uint64_t *indices);

#endif
