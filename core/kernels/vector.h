/* Vectors of VECTOR_BYTES, for the files that are compiled once for each instruction set. */
#pragma once

#include <stdint.h>
#include <string.h>

#ifndef VECTOR_BYTES
#define VECTOR_BYTES 16
#endif

#if VECTOR_BYTES == 64
#include <immintrin.h>
#define FOR_THIS_WIDTH(name) name##_64
#define LANE_NUMBERS 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#define LOW_HALVES 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define HIGH_HALVES 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31
#elif VECTOR_BYTES == 32
#include <immintrin.h>
#define FOR_THIS_WIDTH(name) name##_32
#define LANE_NUMBERS 0, 1, 2, 3, 4, 5, 6, 7
#define LOW_HALVES 0, 8, 1, 9, 2, 10, 3, 11
#define HIGH_HALVES 4, 12, 5, 13, 6, 14, 7, 15
#else
#define FOR_THIS_WIDTH(name) name##_16
#define LANE_NUMBERS 0, 1, 2, 3
#define LOW_HALVES 0, 4, 1, 5
#define HIGH_HALVES 2, 6, 3, 7
#endif

#ifdef __clang__
#define SHUFFLE(first, second, lanes) __builtin_shufflevector(first, second, lanes)
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define SHUFFLE(first, second, lanes) __builtin_shuffle(first, second, (int_vector){lanes})
#define UNROLLED _Pragma("GCC unroll 16")
#endif

#define INLINE static inline __attribute__((always_inline))

enum {
    LANES = VECTOR_BYTES / 4
};

typedef float vector __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t int_vector __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t uint_vector __attribute__((vector_size(VECTOR_BYTES)));
typedef float unaligned_vector __attribute__((vector_size(VECTOR_BYTES), aligned(4), may_alias));

INLINE vector splat(float value) {
    return value - (vector){0};
}

/* If `remaining` is less than a vector, `load` and `store` touch only that many floats, so no array needs
 * padding. The other lanes load as 0. */
INLINE vector load(const void *from, int64_t remaining) {
    if (__builtin_expect(remaining >= LANES, 1))
        return *(const unaligned_vector *)from;
#if VECTOR_BYTES == 64
    return _mm512_maskz_loadu_ps((__mmask16)((1U << remaining) - 1), from);
#elif VECTOR_BYTES == 32
    return _mm256_maskload_ps(from, (__m256i)((int_vector){LANE_NUMBERS} < (int32_t)remaining));
#else
    int32_t lanes[3] = {0};
    UNROLLED for (int i = 0; i < 3; i++) {
        if (i < remaining)
            memcpy(&lanes[i], (const float *)from + i, sizeof(float));
    }
    return (vector)(int_vector){lanes[0], lanes[1], lanes[2], 0};
#endif
}

INLINE void store(void *to, vector value, int64_t remaining) {
    if (__builtin_expect(remaining >= LANES, 1)) {
        *(unaligned_vector *)to = value;
        return;
    }
#if VECTOR_BYTES == 64
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << remaining) - 1), value);
#elif VECTOR_BYTES == 32
    _mm256_maskstore_ps(to, (__m256i)((int_vector){LANE_NUMBERS} < (int32_t)remaining), value);
#else
    UNROLLED for (int i = 0; i < 3; i++) {
        const int32_t lane = ((int_vector)value)[i];
        if (i < remaining)
            memcpy((float *)to + i, &lane, sizeof lane);
    }
#endif
}

/* Asks for a float to be brought to the second-level cache. `offset` may lie outside the array. */
INLINE void prefetch_ahead(const float *array, int64_t offset) {
    const uintptr_t address = (uintptr_t)array + (uintptr_t)offset * sizeof(float);
    __builtin_prefetch((const void *)address, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
}

INLINE vector blend(int_vector condition, vector yes, vector no) {
    return (vector)((condition & (int_vector)yes) | (~condition & (int_vector)no));
}

/* Comparisons with NaN are false, so a NaN passes through `relu` and `relu_backward`. */
INLINE vector relu(vector x) {
    return blend(x < 0, splat(0), x);
}

INLINE vector relu_backward(vector gradient, vector y) {
    return blend(y <= 0, splat(0), gradient);
}
