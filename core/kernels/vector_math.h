/* Elementary functions of vectors. A NaN passes through each. */
#pragma once

#include "core/kernels/vector.h"

INLINE vector clamp(vector x, float limit) {
    return blend(x > limit, splat(limit), blend(x < -limit, splat(-limit), x));
}

/* exp(x) - subtrahend, for |x| up to 87. With a subtrahend of 1 it stays accurate near 0, as expm1 does. */
INLINE vector exponential(vector x, float subtrahend) {
    /* x = n ln 2 + r. Adding 1.5 * 2^23 rounds n, and leaves it in the lowest bits. */
    const vector shifted = x * 1.44269504F + 12582912.0F, n = shifted - 12582912.0F;
    const vector r = x - n * 0.693359375F + n * 2.12194440e-4F;
    const vector power = (vector)(((uint_vector)shifted + 127) << 23);
    vector series = splat(1.0F / 5040);
    series = series * r + 1.0F / 720;
    series = series * r + 1.0F / 120;
    series = series * r + 1.0F / 24;
    series = series * r + 1.0F / 6;
    series = series * r + 0.5F;
    return power * (series * r * r + r) + (power - subtrahend);
}

INLINE vector sigmoid(vector x) {
    return 1 / (1 + exponential(-clamp(x, 87), 0));
}

INLINE vector hyperbolic_tangent(vector x) {
    const vector expm1_2x = exponential(2 * clamp(x, 10), 1);
    return expm1_2x / (expm1_2x + 2);
}

/* The standard normal distribution function, to within 2e-7, and its density. The tail is formula 26.2.17 of
 * Abramowitz and Stegun. */
INLINE vector normal_distribution(vector x, vector *density) {
    const vector magnitude = (vector)((uint_vector)x & 0x7fffffff);
    const vector distance = blend(magnitude > 12, splat(12), magnitude);
    const vector t = 1 / (1 + 0.2316419F * distance);
    vector series = splat(1.330274429F);
    series = series * t - 1.821255978F;
    series = series * t + 1.781477937F;
    series = series * t - 0.356563782F;
    series = series * t + 0.319381530F;
    *density = 0.398942280F * exponential(-0.5F * distance * distance, 0);
    const vector tail = *density * (series * t);
    return blend(x < 0, tail, 1 - tail);
}

INLINE vector logarithm(vector x) {
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = __builtin_logf(x[lane]);
    return x;
}

INLINE vector square_root(vector x) {
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = __builtin_sqrtf(x[lane]);
    return x;
}

/* Adds the upper half to the lower until one lane is left. Narrow vectors spare it slow wide shuffles. */
INLINE float sum_lanes(vector x) {
    typedef float four_lanes __attribute__((vector_size(16)));
    const union {
        vector whole;
        four_lanes parts[LANES / 4];
    } split = {x};
#if VECTOR_BYTES == 64
    const four_lanes sums = (split.parts[0] + split.parts[2]) + (split.parts[1] + split.parts[3]);
#elif VECTOR_BYTES == 32
    const four_lanes sums = split.parts[0] + split.parts[1];
#else
    const four_lanes sums = split.parts[0];
#endif
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

/* Zeroes the lanes from `remaining` on. */
INLINE vector first_lanes(vector x, int64_t remaining) {
    return remaining >= LANES ? x : blend((int_vector){LANE_NUMBERS} < (int32_t)remaining, x, splat(0));
}
