/* Loops over flat vectors of floats. */
#pragma once

#include <string.h>

#include "core/base/arena.h"

/* Zeros, or NULL with an error. */
float *floats_allocate(struct arena *arena, uint64_t count, struct error *error);

static inline uint32_t float_bits(float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

bool floats_finite(const float *values, uint64_t count);

/* The Euclidean norm. It does not overflow. */
double floats_norm(const float *values, uint64_t count);

/* to[i] = factor * from[i], and the same in place. */
void floats_multiply(float *to, const float *from, uint64_t count, float factor);
void floats_scale(float *values, uint64_t count, float factor);

/* to[i] = from[indices[i]], and the reverse. */
void floats_gather(float *restrict to, const float *restrict from, const uint64_t *indices, uint64_t count);
void floats_scatter(float *restrict to, const float *restrict from, const uint64_t *indices, uint64_t count);

/* The parts of floats_gather, which prefetches the next piece while it copies one: that keeps more cache
 * misses in flight than the copy alone does. gather_length gives the size of the next piece, at most
 * MAX_GATHER, so that two pieces stay in the first-level cache. */
enum {
    MAX_GATHER = 256
};
uint64_t gather_length(const uint64_t *indices, uint64_t count);
void floats_prefetch(const float *values, const uint64_t *indices, uint64_t count);
void floats_prefetch_to_write(const float *values, const uint64_t *indices, uint64_t count);
void floats_gather_prefetched(float *restrict to, const float *restrict from, const uint64_t *indices,
                              uint64_t count);

/* How many of the indices count up by 1 from the first. `count` is at least 1. */
uint64_t run_length(const uint64_t *indices, uint64_t count);
