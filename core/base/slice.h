/* A shard's part of a vector of weights: one range of it, or stripes.
 *
 * For stripes the vector is cut into blocks. Each run of `shards` blocks gives one block to each shard, in an
 * order that is rotated at random from run to run. So neither neighbouring rows of a table nor rows at equal
 * distances all fall on one shard. Either way a shard keeps its weights in the vector's order. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "core/base/minmax.h"

enum {
    STRIPE_FLOATS = 64 /* in a block */
};

struct slice {
    uint64_t first;         /* where a range starts; 0 for stripes */
    uint64_t count;         /* of weights */
    uint64_t buffers;       /* floats of the model's buffers: all of them, or none */
    uint32_t shard, shards; /* 0 for a range */
};

/* The shard's block in that run of blocks. */
static inline uint64_t stripe_block(const struct slice *slice, uint64_t run) {
    const uint64_t place = slice->shard + ((run * UINT64_C(0x9e3779b97f4a7c15) >> 32) * slice->shards >> 32);
    return run * slice->shards + (place < slice->shards ? place : place - slice->shards);
}

/* How many of the slice's weights come before weight `index`: its position in the slice, if it is in it. */
static inline uint64_t slice_position(const struct slice *slice, uint64_t index) {
    if (!slice->shards)
        return min_u64(index - min_u64(index, slice->first), slice->count);
    const uint64_t run = index / STRIPE_FLOATS / slice->shards,
                   start = stripe_block(slice, run) * STRIPE_FLOATS;
    return run * STRIPE_FLOATS + min_u64(index - min_u64(index, start), STRIPE_FLOATS);
}

/* The index in the whole vector of the weight at `position` in the slice. */
static inline uint64_t slice_index(const struct slice *slice, uint64_t position) {
    return slice->shards
               ? stripe_block(slice, position / STRIPE_FLOATS) * STRIPE_FLOATS + position % STRIPE_FLOATS
               : slice->first + position;
}

static inline bool slice_holds(const struct slice *slice, uint64_t index) {
    const uint64_t block = index / STRIPE_FLOATS;
    return slice->shards ? stripe_block(slice, block / slice->shards) == block
                         : index - slice->first < slice->count;
}

/* How many of the weights from `position` to `end` of the slice are consecutive in the whole vector. */
static inline uint64_t slice_run(const struct slice *slice, uint64_t position, uint64_t end) {
    return slice->shards ? min_u64(end - position, STRIPE_FLOATS - position % STRIPE_FLOATS) : end - position;
}

/* A shard's stripes of a vector of `weights` floats. */
static inline struct slice slice_stripes(uint32_t shard, uint32_t shards, uint64_t weights) {
    struct slice slice = {.shard = shard, .shards = shards};
    slice.count = slice_position(&slice, weights);
    return slice;
}

/* `whole` has the `count` weights from index `first`, and `part` just those of them that the slice holds.
 * These copy from the one to the other, and return the number in `part`. */
static inline uint64_t slice_pick(const struct slice *slice, uint64_t first, uint64_t count,
                                  const float *whole, float *part) {
    const uint64_t start = slice_position(slice, first), end = slice_position(slice, first + count);
    for (uint64_t at = start; at < end; at += slice_run(slice, at, end))
        memmove(part + (at - start), whole + (slice_index(slice, at) - first),
                slice_run(slice, at, end) * sizeof(float));
    return end - start;
}

static inline uint64_t slice_place(const struct slice *slice, uint64_t first, uint64_t count,
                                   const float *part, float *whole) {
    const uint64_t start = slice_position(slice, first), end = slice_position(slice, first + count);
    for (uint64_t at = start; at < end; at += slice_run(slice, at, end))
        memcpy(whole + (slice_index(slice, at) - first), part + (at - start),
               slice_run(slice, at, end) * sizeof(float));
    return end - start;
}

/* How many indices from the first lie in one block or on one side of a range's edges, and so are all in the
 * slice or all outside it. `count` is at least 1. */
static inline uint64_t slice_alike(const struct slice *slice, const uint64_t *indices, uint64_t count) {
    uint64_t length = 1;
    if (slice->shards)
        while (length < count && indices[length] / STRIPE_FLOATS == indices[0] / STRIPE_FLOATS)
            length++;
    else
        while (length < count && slice_holds(slice, indices[length]) == slice_holds(slice, indices[0]))
            length++;
    return length;
}
