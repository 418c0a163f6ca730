/* The exact AUC in linear time: each class's scores are radix-sorted, and the two lists are merged. */
#include "core/model/auc.h"

#include <math.h>
#include <string.h>

#include "core/base/arena.h"

enum {
    DIGIT_BITS = 8,
    DIGIT_VALUES = 1 << DIGIT_BITS,
    DIGITS = 32 / DIGIT_BITS /* even, so that a sort ends in the array that it started in */
};

/* An integer that sorts as the float does, with both zeros equal. */
static uint32_t sort_key(float score) {
    uint32_t bits = 0;
    if (score != 0)
        memcpy(&bits, &score, sizeof bits);
    return bits ^ (-(bits >> 31) | 1U << 31);
}

static uint32_t digit_of(uint32_t key, unsigned digit) {
    return key >> digit * DIGIT_BITS & (DIGIT_VALUES - 1);
}

static void radix_sort(uint32_t *keys, uint32_t *scratch, uint64_t count) {
    uint64_t counts[DIGITS][DIGIT_VALUES] = {0};
    for (uint64_t i = 0; i < count; i++)
        for (unsigned digit = 0; digit < DIGITS; digit++)
            counts[digit][digit_of(keys[i], digit)]++;
    for (unsigned digit = 0; digit < DIGITS; digit++) {
        const uint32_t *from = digit % 2 ? scratch : keys;
        uint32_t *next[DIGIT_VALUES] = {digit % 2 ? keys : scratch};
        for (unsigned value = 1; value < DIGIT_VALUES; value++)
            next[value] = next[value - 1] + counts[digit][value - 1];
        for (uint64_t i = 0; i < count; i++)
            *next[digit_of(from[i], digit)]++ = from[i];
    }
}

/* Both lists are sorted. */
static double count_wins(const uint32_t *positives, uint64_t positive_count, const uint32_t *negatives,
                         uint64_t negative_count) {
    double wins = 0;
    for (uint64_t i = 0, below = 0, not_above = 0; i < positive_count; i++) {
        while (below < negative_count && negatives[below] < positives[i])
            below++;
        not_above = below > not_above ? below : not_above;
        while (not_above < negative_count && negatives[not_above] == positives[i])
            not_above++;
        wins += (double)(below + not_above) / 2;
    }
    return wins;
}

double area_under_curve(const struct scored_row *rows, uint64_t count) {
    struct arena arena = {0};
    /* Class 0 fills `keys` from the front, and class 1 from the back. The second half is for sorting. */
    uint32_t *keys = arena_alloc(&arena, 2 * count, sizeof *keys);
    uint64_t negatives = 0, positives = 0;
    bool has_nan = false;
    for (uint64_t i = 0; i < count; i++) {
        const bool is_positive = rows[i].label > 0;
        keys[negatives] = keys[count - 1 - positives] = sort_key(rows[i].score);
        positives += is_positive;
        negatives += !is_positive;
        has_nan |= isnan(rows[i].score) != 0;
    }
    radix_sort(keys, keys + count, negatives);
    radix_sort(keys + negatives, keys + count, positives);
    const double wins = count_wins(keys + negatives, positives, keys, negatives);
    arena_free(&arena);
    return has_nan ? (double)NAN : wins / ((double)positives * (double)negatives);
}
