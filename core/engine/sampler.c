/* Batches and shuffling. */
#include "core/engine/sampler.h"

#include <sspfw/random.h>

/* With more rows than this over all workers, as when thousands each have all, orders are not stored. */
static const uint64_t max_stored_rows = (uint64_t)1 << 24;

uint64_t batches_per_pass(const struct settings *set, const struct share *rows) {
    return (rows->count + (set->drop_last ? 0 : set->batch_size - 1)) / set->batch_size;
}

void sampler_start(struct sampler *order, struct arena *arena, const struct settings *set,
                   const struct partition *parts, uint32_t worker) {
    const struct share *rows = &parts->shares[worker];
    *order = (struct sampler){.rows = *rows,
                              .batch_size = set->batch_size,
                              .batches = batches_per_pass(set, rows),
                              .key = sspfw_random_key(sspfw_random_key(set->seed, FOR_SHUFFLE), worker),
                              .shuffle = set->shuffle,
                              .pass = UINT64_MAX};
    if (set->shuffle && parts->total <= max_stored_rows)
        order->order = arena_alloc(arena, rows->count, sizeof *order->order);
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

uint64_t sampler_rows(struct sampler *order, uint64_t step, uint64_t *indices) {
    const struct share rows = order->rows;
    const uint64_t pass = step / order->batches;
    const uint64_t first = step % order->batches * order->batch_size;
    const uint64_t count = rows.count - first < order->batch_size ? rows.count - first : order->batch_size;
    if (order->order) {
        if (order->pass != pass)
            shuffle(order->order, rows.count, sspfw_random_key(order->key, pass));
        order->pass = pass;
        for (uint64_t i = 0; i < count; i++)
            indices[i] = share_row(&rows, order->order[first + i]);
        return count;
    }
    const uint64_t key = sspfw_random_key(order->key, pass);
    for (uint64_t i = 0; i < count; i++)
        indices[i] = share_row(&rows, order->shuffle ? permute(first + i, rows.count, key) : first + i);
    return count;
}
