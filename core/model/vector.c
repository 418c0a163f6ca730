/* Vector loops, written so that the compiler vectorizes them with no change to their results. */
#include "core/model/vector.h"

#include <math.h>
#include <sspfw/plugin.h>

enum {
    LANES = 32,    /* partial sums, which the compiler keeps in SIMD lanes */
    RUN_BLOCK = 8, /* indices that are compared at once */
    MIN_RUN = 6,   /* a shorter run is not worth a call of memcpy */
    LONE_INDICES = 128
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

SSPFW_VECTORIZED static uint64_t count_consecutive(const uint64_t *indices, uint64_t count) {
    uint64_t length = 1;
    for (; length + RUN_BLOCK <= count; length += RUN_BLOCK) {
        uint64_t difference = 0;
        for (uint64_t i = length; i < length + RUN_BLOCK; i++)
            difference |= indices[i] ^ (indices[0] + i);
        if (difference)
            break;
    }
    while (length < count && indices[length] == indices[0] + length)
        length++;
    return length;
}

uint64_t run_length(const uint64_t *indices, uint64_t count) {
    return count_consecutive(indices, count);
}

/* The indices are taken as a run, such as a row of an embedding, or else as a stretch of lone ones. */
static uint64_t next_stretch(const uint64_t *indices, uint64_t count, bool *is_run) {
    const uint64_t length = run_length(indices, count);
    *is_run = length >= MIN_RUN;
    return *is_run ? length : count < LONE_INDICES ? count : LONE_INDICES;
}

/* Prefetching all first keeps more cache misses in flight than the copy alone does. */
void floats_gather(float *restrict to, const float *restrict from, const uint64_t *indices, uint64_t count) {
    for (uint64_t i = 0; i < count;
         i += i + RUN_BLOCK < count && indices[i + RUN_BLOCK] == indices[i] + RUN_BLOCK ? RUN_BLOCK : 1)
        __builtin_prefetch(&from[indices[i]]);
    for (uint64_t done = 0, length = 0; done < count; done += length) {
        bool is_run = false;
        length = next_stretch(indices + done, count - done, &is_run);
        if (is_run)
            memcpy(to + done, from + indices[done], length * sizeof(float));
        for (uint64_t i = done; !is_run && i < done + length; i++)
            to[i] = from[indices[i]];
    }
}

void floats_scatter(float *restrict to, const float *restrict from, const uint64_t *indices, uint64_t count) {
    for (uint64_t done = 0, length = 0; done < count; done += length) {
        bool is_run = false;
        length = next_stretch(indices + done, count - done, &is_run);
        if (is_run)
            memcpy(to + indices[done], from + done, length * sizeof(float));
        for (uint64_t i = done; !is_run && i < done + length; i++)
            to[indices[i]] = from[i];
    }
}
