/* bf16, and top-k with error feedback. */
#include "core/engine/worker/compression.h"

#include <math.h>
#include <string.h>

#include "core/engine/job/job.h"
#include "core/model/vector.h"

bool compressor_create(struct compressor *compressor, struct arena *arena, const struct server_spec *spec,
                       float *own_vectors, struct error *error) {
    const struct settings *settings = &spec->job->settings;
    *compressor = (struct compressor){.type = settings->compression};
    if (compressor->type != COMPRESSION_TOPK)
        return true;
    const double exact = setting(settings, "compression.fraction")->number *
                         (double)(spec->layout->parameters - spec->groups.frozen_parameters);
    compressor->keep = (uint64_t)ceil(exact * (1 - 1e-12)); /* 0.07 * 100 comes out just above 7 */
    compressor->residual = spec->chooses ? own_vectors + (spec->own_vectors - 1) * spec->layout->weights
                                         : floats_allocate(arena, spec->layout->weights, error);
    return compressor->residual != NULL;
}

/* Rounds to the nearest, and to the even one in a tie. */
SSPFW_VECTORIZED static void round_to_bf16(float *restrict to, const float *restrict from, uint64_t count) {
    for (uint64_t i = 0; i < count; i++) {
        const uint32_t bits = float_bits(from[i]);
        const uint32_t rounded = (bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000;
        memcpy(&to[i], &rounded, sizeof rounded);
    }
}

/* As integers, magnitudes are in the order of their floats. */
static uint32_t magnitude(float value) {
    return float_bits(value) & 0x7fffffff;
}

/* The magnitude of the `rank`th largest value, found a digit at a time. Leaves in `rank` how many values of
 * just that magnitude belong to the largest. */
static uint32_t threshold(const float *values, uint64_t count, uint64_t *rank) {
    enum {
        DIGIT_BITS = 11,
        DIGITS = 1 << DIGIT_BITS
    };
    uint64_t prefix = 0;
    for (int shift = 2 * DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) {
        uint32_t counts[DIGITS] = {0};
        for (uint64_t i = 0; i < count; i++) {
            const uint32_t upper = magnitude(values[i]) >> shift;
            if (upper >> DIGIT_BITS == prefix)
                counts[upper % DIGITS]++;
        }
        uint32_t digit = DIGITS - 1;
        for (; digit > 0 && counts[digit] < *rank; digit--)
            *rank -= counts[digit];
        prefix = prefix << DIGIT_BITS | digit;
    }
    return (uint32_t)prefix;
}

static uint64_t keep_largest(const struct compressor *compressor, const float *values, uint64_t count) {
    float *residual = compressor->residual;
    sspfw_add_scaled(residual, values, 1, count);
    uint64_t ties = compressor->keep, sent = 0;
    const uint32_t least = threshold(residual, count, &ties);
    memset(compressor->values, 0, count * sizeof(float));
    for (uint64_t i = 0; i < count; i++) {
        const uint32_t size = magnitude(residual[i]);
        if (size < least || size == 0 || (size == least && ties == 0))
            continue;
        ties -= size == least;
        compressor->values[i] = residual[i];
        residual[i] = 0;
        sent++;
    }
    return sent;
}

void compress_push(struct compressor *compressor, struct arena *arena, sspfw_vector *vector, uint64_t *sent) {
    compressor->values =
        arena_grow(arena, compressor->values, &compressor->capacity, vector->count, sizeof(float));
    if (compressor->type == COMPRESSION_TOPK)
        *sent = keep_largest(compressor, vector->values, vector->count);
    else
        round_to_bf16(compressor->values, vector->values, vector->count);
    vector->values = compressor->values;
}
