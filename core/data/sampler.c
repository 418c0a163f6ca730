/* Batches and shuffling. */
#include "core/data/sampler.h"

#include <string.h>

#include "core/base/minmax.h"

/* With more rows than this over all workers, as when thousands each have all, orders are not stored. */
static const uint64_t max_stored_rows = (uint64_t)1 << 24;

uint64_t batches_per_pass(const struct settings *settings, const struct row_set *rows) {
    return (rows->count + (settings->drop_last ? 0 : settings->batch_size - 1)) / settings->batch_size;
}

/* The model has space only for batches as large as a share. */
uint64_t leftover_batches(const struct settings *settings, const struct partition *partition,
                          uint32_t worker) {
    const uint64_t size = min_u64(settings->batch_size, partition_rows(partition, worker).count);
    return (listed_rows_of(&partition->leftovers, worker).count + (settings->drop_last ? 0 : size - 1)) /
           size;
}

void sampler_start(struct sampler *sampler, struct arena *arena, const struct settings *settings,
                   const struct partition *partition, uint32_t worker) {
    const struct row_set rows = partition_rows(partition, worker);
    *sampler =
        (struct sampler){.rows = rows,
                         .batch_size = settings->batch_size,
                         .batches = batches_per_pass(settings, &rows),
                         .key = sspfw_random_key(sspfw_random_key(settings->seed, STREAM_SHUFFLE), worker),
                         .shuffle = settings->shuffle,
                         .pass = UINT64_MAX,
                         .leftover_batches = leftover_batches(settings, partition, worker),
                         .first_epoch = partition->first_epoch,
                         .leftovers = listed_rows_of(&partition->leftovers, worker)};
    const struct block_plan *plan = &partition->blocks;
    if (plan->dataset) /* Blocks shrink if the windows of all workers would have too many rows. */
        sampler->blocks =
            block_shuffle_create(arena, plan->dataset, &rows, plan->stretches,
                                 min_u64(plan->dataset->setup.block_rows,
                                         1 + max_stored_rows / plan->stretches / partition->workers));
    else if (settings->shuffle && partition->total <= max_stored_rows)
        sampler->order = arena_alloc(arena, rows.count, sizeof *sampler->order);
}

/* Fisher and Yates's shuffle, built from the front, so that it does not depend on the pass before. */
static void shuffle(uint32_t *order, uint64_t count, uint64_t stream) {
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t other = sspfw_random_below(&stream, i + 1);
        order[i] = order[other];
        order[other] = (uint32_t)i;
    }
}

/* A permutation with no table: a Feistel network on a power of two, repeated until it lands in range. */
static uint64_t permute(uint64_t index, uint64_t count, uint64_t key) {
    const int half = (65 - __builtin_clzll(count | 15)) / 2;
    const uint64_t mask = ((uint64_t)1 << half) - 1;
    do {
        uint64_t left = index >> half, right = index & mask;
        for (uint64_t round = 0; round < 6; round++) {
            uint64_t stream = key + (round << 32) + right;
            const uint64_t mixed = left ^ (sspfw_random_bits(&stream) & mask);
            left = right;
            right = mixed;
        }
        index = left << half | right;
    } while (index >= count);
    return index;
}

static uint64_t leftover_rows(const struct sampler *sampler, uint64_t step, uint64_t *indices) {
    const uint64_t size = min_u64(sampler->batch_size, sampler->rows.count);
    const uint64_t count = min_u64(size, sampler->leftovers.count - step * size);
    memcpy(indices, sampler->leftovers.list + step * size, count * sizeof *indices);
    return count;
}

uint64_t sampler_rows(struct sampler *sampler, uint64_t step, uint64_t *indices) {
    if (step < sampler->leftover_batches)
        return leftover_rows(sampler, step, indices);
    step -= sampler->leftover_batches;
    const struct row_set rows = sampler->rows;
    const uint64_t pass = sampler->first_epoch + step / sampler->batches;
    const uint64_t first = step % sampler->batches * sampler->batch_size;
    const uint64_t count =
        rows.count - first < sampler->batch_size ? rows.count - first : sampler->batch_size;
    if (sampler->blocks) {
        block_shuffle_rows(sampler->blocks, sspfw_random_key(sampler->key, pass), first, count, indices);
        return count;
    }
    if (sampler->order) {
        if (sampler->pass != pass)
            shuffle(sampler->order, rows.count, sspfw_random_key(sampler->key, pass));
        sampler->pass = pass;
        row_set_gather(&rows, sampler->order + first, count, indices);
        return count;
    }
    const uint64_t key = sspfw_random_key(sampler->key, pass);
    for (uint64_t i = 0; i < count; i++)
        indices[i] = row_set_at(&rows, sampler->shuffle ? permute(first + i, rows.count, key) : first + i);
    return count;
}
