/* Vector loops, written so that the compiler vectorizes them with no change to their results. */
#include "core/model/vector.h"

#include <math.h>
#include <sspfw/plugin.h>

#include "core/base/minmax.h"
#include "core/base/prefetch.h"

enum {
    LANES = 32,    /* partial sums, which the compiler keeps in SIMD lanes */
    RUN_BLOCK = 8, /* indices that are compared at once */
    LONE_INDICES = 128,
    MAX_LONE_GATHER = 64 /* indices that each have a cache line of their own */
};

float *floats_allocate(struct arena *arena, uint64_t count, struct error *error) {
    float *values = arena_try_alloc_huge(arena, count, sizeof(float));
    if (!values)
        refuse(error, "out of memory for another copy of the weights, of %.3g GB", (double)count * 4e-9);
    return values;
}

SSPFW_VECTORIZED static uint32_t largest_magnitude(const float *values, uint64_t count) {
    uint32_t largest = 0;
    for (uint64_t i = 0; i < count; i++) {
        const uint32_t bits = float_bits(values[i]) & 0x7fffffff;
        largest = bits > largest ? bits : largest;
    }
    return largest;
}

bool floats_finite(const float *values, uint64_t count) {
    const uint32_t infinity = 0x7f800000; /* as integers, NaNs are above it */
    return largest_magnitude(values, count) < infinity;
}

SSPFW_VECTORIZED static double sum_of_squares(const float *values, uint64_t count) {
    double sums[LANES] = {0};
    uint64_t done = 0;
    for (; done + LANES <= count; done += LANES)
        for (uint64_t lane = 0; lane < LANES; lane++)
            sums[lane] += (double)values[done + lane] * (double)values[done + lane];
    double total = 0;
    for (; done < count; done++)
        total += (double)values[done] * (double)values[done];
    for (uint64_t lane = 0; lane < LANES; lane++)
        total += sums[lane];
    return total;
}

double floats_norm(const float *values, uint64_t count) {
    return sqrt(sum_of_squares(values, count));
}

SSPFW_VECTORIZED static void multiply(float *to, const float *from, uint64_t count, float factor) {
    for (uint64_t i = 0; i < count; i++)
        to[i] = factor * from[i];
}

void floats_multiply(float *to, const float *from, uint64_t count, float factor) {
    multiply(to, from, count, factor);
}

void floats_scale(float *values, uint64_t count, float factor) {
    if (factor != 1)
        multiply(values, values, count, factor);
}

/* Whether a block of indices counts up by 1, as within a row of an embedding. The first test rejects most
 * others. */
static inline bool starts_block(const uint64_t *indices, uint64_t count) {
    if (count < RUN_BLOCK || indices[RUN_BLOCK - 1] != indices[0] + RUN_BLOCK - 1)
        return false;
    uint64_t difference = 0;
    for (uint64_t i = 1; i < RUN_BLOCK - 1; i++)
        difference |= indices[i] ^ (indices[0] + i);
    return difference == 0;
}

uint64_t run_length(const uint64_t *indices, uint64_t count) {
    uint64_t length = 1;
    while (starts_block(indices + length - 1, count - length + 1))
        length += RUN_BLOCK - 1;
    while (length < count && indices[length] == indices[0] + length)
        length++;
    return length;
}

/* How many indices to copy one by one before looking for a block again: many, unless a sample shows rows
 * ahead. */
static uint64_t count_lone(const uint64_t *indices, uint64_t count) {
    return count > 3 * RUN_BLOCK && indices[RUN_BLOCK + 1] != indices[RUN_BLOCK] + 1 &&
                   indices[RUN_BLOCK + 2] != indices[RUN_BLOCK + 1] + 1
               ? min_u64(count, LONE_INDICES)
               : 1;
}

uint64_t gather_length(const uint64_t *indices, uint64_t count) {
    const bool has_rows = count > 2 && (indices[1] == indices[0] + 1 || indices[2] == indices[1] + 1);
    return min_u64(count, has_rows ? MAX_GATHER : MAX_LONE_GATHER);
}

static inline void prefetch_float(const float *value, bool to_write) {
    if (to_write)
        prefetch(value, 1);
    else
        __builtin_prefetch(value, 0, 2);
}

/* A block of indices that ends 7 above its start is taken to count up by 1. */
static inline void prefetch_floats(const float *values, const uint64_t *indices, uint64_t count,
                                   bool to_write) {
    for (; count >= RUN_BLOCK; count -= RUN_BLOCK, indices += RUN_BLOCK) {
        prefetch_float(&values[indices[0]], to_write);
        if (indices[RUN_BLOCK - 1] != indices[0] + RUN_BLOCK - 1)
            for (uint64_t i = 1; i < RUN_BLOCK - 1; i++)
                prefetch_float(&values[indices[i]], to_write);
        prefetch_float(&values[indices[RUN_BLOCK - 1]], to_write);
    }
    for (uint64_t i = 0; i < count; i++)
        prefetch_float(&values[indices[i]], to_write);
}

void floats_prefetch(const float *values, const uint64_t *indices, uint64_t count) {
    prefetch_floats(values, indices, count, false);
}

void floats_prefetch_to_write(const float *values, const uint64_t *indices, uint64_t count) {
    prefetch_floats(values, indices, count, true);
}

void floats_gather_prefetched(float *restrict to, const float *restrict from, const uint64_t *indices,
                              uint64_t count) {
    for (uint64_t i = 0; i < count;) {
        for (; starts_block(indices + i, count - i); i += RUN_BLOCK)
            memcpy(to + i, from + indices[i], RUN_BLOCK * sizeof(float));
        for (const uint64_t end = min_u64(count, i + count_lone(indices + i, count - i)); i < end; i++)
            to[i] = from[indices[i]];
    }
}

void floats_gather(float *restrict to, const float *restrict from, const uint64_t *indices, uint64_t count) {
    for (uint64_t done = 0, prefetched = 0, length = 0; done < count; done += length) {
        length = gather_length(indices + done, count - done);
        const uint64_t first = prefetched;
        prefetched = max_u64(first, min_u64(done + 2 * length, count));
        floats_prefetch(from, indices + first, prefetched - first);
        floats_gather_prefetched(to + done, from, indices + done, length);
    }
}

void floats_scatter(float *restrict to, const float *restrict from, const uint64_t *indices, uint64_t count) {
    for (uint64_t i = 0; i < count;) {
        for (; starts_block(indices + i, count - i); i += RUN_BLOCK)
            memcpy(to + indices[i], from + i, RUN_BLOCK * sizeof(float));
        for (const uint64_t end = min_u64(count, i + count_lone(indices + i, count - i)); i < end; i++)
            to[indices[i]] = from[i];
    }
}
