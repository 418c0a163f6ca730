/* The rows of each of a worker's steps. They follow from the seed, the worker and the step's number alone. */
#ifndef CORE_ENGINE_SAMPLER_H
#define CORE_ENGINE_SAMPLER_H

#include "core/engine/partition.h"

struct sampler {
    struct share rows;
    uint64_t batch_size, batches; /* the latter in one pass */
    uint64_t key;
    bool shuffle;
    uint32_t *order; /* of one pass; NULL if orders are computed row by row */
    uint64_t pass;   /* which one that is */
};

uint64_t batches_per_pass(const struct settings *set, const struct share *rows);

void sampler_start(struct sampler *order, struct arena *arena, const struct settings *set,
                   const struct partition *parts, uint32_t worker);

/* Writes the row numbers of a step, and returns how many there are. */
uint64_t sampler_rows(struct sampler *order, uint64_t step, uint64_t *indices);

#endif
