/* The rows of each of a worker's steps. They follow from the seed, the worker and the step's number alone. */
#pragma once

#include "core/data/block_shuffle.h"
#include "core/data/partition.h"

struct sampler {
    struct row_set rows;
    uint64_t batch_size, batches; /* rows in a batch, and batches in an epoch */
    uint64_t key;
    bool shuffle;
    uint32_t *order; /* the shuffled order of one epoch; NULL if `permute` computes it row by row */
    uint64_t pass;   /* the epoch that `order` is for */
    struct block_shuffle *blocks; /* in place of `order`, for rows on a disk; else NULL */

    /* As in the partition. The batches of `leftovers` come first. */
    uint64_t leftover_batches, first_epoch;
    struct row_set leftovers;
};

uint64_t batches_per_pass(const struct settings *settings, const struct row_set *rows);

/* The steps that a worker takes on its leftovers. */
uint64_t leftover_batches(const struct settings *settings, const struct partition *partition,
                          uint32_t worker);

void sampler_start(struct sampler *sampler, struct arena *arena, const struct settings *settings,
                   const struct partition *partition, uint32_t worker);

/* Writes the row numbers of a step, and returns how many there are. */
uint64_t sampler_rows(struct sampler *sampler, uint64_t step, uint64_t *indices);
