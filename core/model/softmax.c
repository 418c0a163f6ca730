/* A softmax whose loops the compiler vectorizes. They compare floats as integers, since comparisons that may
 * trap are not vectorized. */
#include "core/model/softmax.h"

#include <math.h>
#include <sspfw/plugin.h>

#include "core/base/minmax.h"
#include "core/model/vector.h"

enum {
    LANES = 16,  /* partial sums, which the compiler keeps in SIMD lanes */
    BLOCK = 1024 /* logits that are exponentiated and then summed, while they are in the first cache */
};

static inline float float_from_bits(uint32_t bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Turns the bits of a float into a signed integer of the same order, and back. */
static inline uint32_t flip_negative(uint32_t bits) {
    return bits ^ (uint32_t)((int32_t)bits >> 31) >> 1;
}

/* NaN if any value is. */
SSPFW_VECTORIZED static float highest_of(const float *values, uint64_t count) {
    int32_t highest = INT32_MIN, lowest = INT32_MAX;
    for (uint64_t i = 0; i < count; i++) {
        const int32_t key = (int32_t)flip_negative(float_bits(values[i]));
        highest = key > highest ? key : highest;
        lowest = key < lowest ? key : lowest;
    }
    return isnan(float_from_bits(flip_negative((uint32_t)lowest)))
               ? NAN
               : float_from_bits(flip_negative((uint32_t)highest));
}

/* e^x for x <= 0, to a relative 3e-7. Below e^-50 it gives 0, so that no gradient is subnormal, which would
 * slow the backward pass. */
static inline float exp_of_negative(float x) {
    const float rounder = 0x1.8p23F; /* a sum with it has the nearest whole number in its low bits */
    const float shifted = x * 1.44269504F + rounder, power = shifted - rounder;
    const float rest = x - power * 0.693359375F + power * 2.12194440e-4F; /* ln 2, in two parts */
    const float series =
        1 +
        rest * (1 + rest * (1 / 2.F +
                            rest * (1 / 6.F + rest * (1 / 24.F + rest * (1 / 120.F + rest * (1 / 720.F))))));
    const uint32_t in_range = -(uint32_t)(float_bits(x) <= float_bits(-50));
    return float_from_bits((float_bits(series) + (float_bits(shifted) << 23)) & in_range);
}

/* Writes odds[i] = e^(logits[i] - highest), and returns their sum. */
SSPFW_VECTORIZED static double exponentiate(float *restrict odds, const float *restrict logits,
                                            uint64_t count, float highest) {
    for (uint64_t i = 0; i < count; i++)
        odds[i] = exp_of_negative(logits[i] - highest);
    double sums[LANES] = {0}, sum = 0;
    uint64_t done = 0;
    for (; done + LANES <= count; done += LANES)
        for (uint64_t lane = 0; lane < LANES; lane++)
            sums[lane] += (double)odds[done + lane];
    for (; done < count; done++)
        sum += (double)odds[done];
    for (uint64_t lane = 0; lane < LANES; lane++)
        sum += sums[lane];
    return sum;
}

double softmax_loss(const float *logits, uint64_t count, uint64_t label, float share, float *gradient) {
    const float highest = highest_of(logits, count);
    float scratch[BLOCK];
    double sum = isfinite(highest) ? 0 : (double)NAN;
    for (uint64_t first = 0; first < count; first += BLOCK)
        sum += exponentiate(gradient ? gradient + first : scratch, logits + first,
                            min_u64(BLOCK, count - first), highest);
    if (gradient) {
        floats_scale(gradient, count, share / (float)sum);
        gradient[label] -= share;
    }
    return log(sum) + ((double)highest - (double)logits[label]);
}

uint64_t softmax_likeliest(const float *logits, uint64_t count) {
    const float highest = highest_of(logits, count);
    uint64_t index = 0;
    while (logits[index] < highest)
        index++;
    return index;
}
