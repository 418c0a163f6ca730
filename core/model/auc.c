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

/* A row as it is sorted. */
struct keyed_row {
    uint32_t key;
    float weight;
};

static uint32_t digit_of(uint32_t key, unsigned digit) {
    return key >> digit * DIGIT_BITS & (DIGIT_VALUES - 1);
}

static void radix_sort(struct keyed_row *rows, struct keyed_row *scratch, uint64_t count) {
    uint64_t counts[DIGITS][DIGIT_VALUES] = {0};
    for (uint64_t i = 0; i < count; i++)
        for (unsigned digit = 0; digit < DIGITS; digit++)
            counts[digit][digit_of(rows[i].key, digit)]++;
    for (unsigned digit = 0; digit < DIGITS; digit++) {
        const struct keyed_row *from = digit % 2 ? scratch : rows;
        struct keyed_row *next[DIGIT_VALUES] = {digit % 2 ? rows : scratch};
        for (unsigned value = 1; value < DIGIT_VALUES; value++)
            next[value] = next[value - 1] + counts[digit][value - 1];
        for (uint64_t i = 0; i < count; i++)
            *next[digit_of(from[i].key, digit)]++ = from[i];
    }
}

/* Both lists are sorted. A pair counts as the product of its weights. */
static double count_wins(const struct keyed_row *positives, uint64_t positive_count,
                         const struct keyed_row *negatives, uint64_t negative_count) {
    double wins = 0, weight_below = 0, weight_not_above = 0;
    for (uint64_t i = 0, below = 0, not_above = 0; i < positive_count; i++) {
        while (below < negative_count && negatives[below].key < positives[i].key)
            weight_below += negatives[below++].weight;
        while (not_above < negative_count && negatives[not_above].key <= positives[i].key)
            weight_not_above += negatives[not_above++].weight;
        wins += positives[i].weight * (weight_below + weight_not_above) / 2;
    }
    return wins;
}

double area_under_curve(const struct scored_row *rows, uint64_t count) {
    struct arena arena = {0};
    /* Class 0 fills `keyed` from the front, and class 1 from the back. The second half is for sorting. */
    struct keyed_row *keyed = arena_alloc(&arena, 2 * count, sizeof *keyed);
    uint64_t negatives = 0, positives = 0;
    double weights[2] = {0};
    bool has_nan = false;
    for (uint64_t i = 0; i < count; i++) {
        const bool is_positive = rows[i].label > 0;
        keyed[negatives] = keyed[count - 1 - positives] =
            (struct keyed_row){sort_key(rows[i].score), rows[i].weight};
        positives += is_positive;
        negatives += !is_positive;
        weights[is_positive] += rows[i].weight;
        has_nan |= isnan(rows[i].score) != 0;
    }
    radix_sort(keyed, keyed + count, negatives);
    radix_sort(keyed + negatives, keyed + count, positives);
    const double wins = count_wins(keyed + negatives, positives, keyed, negatives);
    arena_free(&arena);
    return has_nan ? (double)NAN : wins / (weights[0] * weights[1]);
}
