/* A histogram as an open-addressed table. A cell has the staleness in its upper bits and the count in its
 * lower. */
#include "core/engine/staleness.h"

#include <math.h>
#include <stdlib.h>

enum {
    COUNT_BITS = 36,
    FIRST_CAPACITY = 16
};
static const uint64_t count_mask = ((uint64_t)1 << COUNT_BITS) - 1;

static uint64_t *cell_for(const struct histogram *counts, uint64_t staleness) {
    const uint32_t mask = counts->capacity - 1;
    uint32_t place = (uint32_t)(staleness * UINT64_C(0x9e3779b97f4a7c15) >> 33) & mask;
    while (counts->cells[place] && counts->cells[place] >> COUNT_BITS != staleness)
        place = (place + 1) & mask;
    return &counts->cells[place];
}

static void grow(struct histogram *counts) {
    struct histogram larger = {.capacity = counts->capacity ? 2 * counts->capacity : FIRST_CAPACITY,
                               .used = counts->used};
    larger.cells = calloc(larger.capacity, sizeof *larger.cells);
    if (!larger.cells)
        memory_exhausted();
    for (uint32_t i = 0; i < counts->capacity; i++)
        if (counts->cells[i])
            *cell_for(&larger, counts->cells[i] >> COUNT_BITS) = counts->cells[i];
    free(counts->cells);
    *counts = larger;
}

void histogram_add(struct histogram *counts, uint64_t staleness, uint64_t pushes) {
    const uint64_t highest = UINT64_MAX >> COUNT_BITS;
    staleness = staleness < highest ? staleness : highest;
    if (counts->used >= counts->capacity / 4 * 3)
        grow(counts);
    uint64_t *cell = cell_for(counts, staleness);
    counts->used += *cell == 0;
    const uint64_t total = (*cell & count_mask) + pushes;
    *cell = staleness << COUNT_BITS | (total < count_mask ? total : count_mask);
}

void histogram_merge(struct histogram *into, const struct histogram *from) {
    for (uint32_t i = 0; i < from->capacity; i++)
        if (from->cells[i])
            histogram_add(into, from->cells[i] >> COUNT_BITS, from->cells[i] & count_mask);
}

void histogram_free(struct histogram *counts) {
    free(counts->cells);
    *counts = (struct histogram){0};
}

static int compare_bars(const void *a, const void *b) {
    return ((const struct bar *)a)->staleness < ((const struct bar *)b)->staleness ? -1 : 1;
}

struct bar *histogram_bars(const struct histogram *counts, struct arena *arena) {
    struct bar *bars = arena_alloc(arena, counts->used, sizeof *bars);
    for (uint32_t i = 0, found = 0; i < counts->capacity; i++)
        if (counts->cells[i])
            bars[found++] = (struct bar){counts->cells[i] >> COUNT_BITS, counts->cells[i] & count_mask};
    qsort(bars, counts->used, sizeof *bars, compare_bars);
    return bars;
}

/* The staleness of the push at `rank`, from 0, in rising order. */
static double ranked(const struct bar *bars, uint64_t rank) {
    for (; rank >= bars->pushes; bars++)
        rank -= bars->pushes;
    return (double)bars->staleness;
}

struct staleness_figures histogram_figures(const struct histogram *counts, int64_t bound) {
    if (counts->used == 0)
        return (struct staleness_figures){NAN, NAN, NAN, NAN, NAN};
    struct arena scratch = {0};
    const struct bar *bars = histogram_bars(counts, &scratch);
    uint64_t pushes = 0, over = 0;
    double sum = 0, squares = 0;
    for (uint32_t i = 0; i < counts->used; i++) {
        pushes += bars[i].pushes;
        over += (int64_t)bars[i].staleness > bound ? bars[i].pushes : 0;
        sum += (double)bars[i].staleness * (double)bars[i].pushes;
    }
    const double mean = sum / (double)pushes;
    for (uint32_t i = 0; i < counts->used; i++)
        squares += pow((double)bars[i].staleness - mean, 2) * (double)bars[i].pushes;
    const struct staleness_figures figures = {
        .mean = mean,
        .median = (ranked(bars, (pushes - 1) / 2) + ranked(bars, pushes / 2)) / 2,
        .deviation = sqrt(squares / (double)pushes),
        .highest = (double)bars[counts->used - 1].staleness,
        .percent_over = bound < 0 ? (double)NAN : 100 * (double)over / (double)pushes};
    arena_free(&scratch);
    return figures;
}
