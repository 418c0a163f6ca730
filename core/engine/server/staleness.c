/* An open-addressed hash table. A cell has the staleness in its upper bits and the count in its lower. */
#include "core/engine/server/staleness.h"

#include <math.h>
#include <stdlib.h>

#include "core/base/minmax.h"

enum {
    COUNT_BITS = 36
};
static const uint64_t count_mask = ((uint64_t)1 << COUNT_BITS) - 1;

static uint64_t *cell_for(const struct histogram *histogram, uint64_t staleness) {
    const uint32_t mask = histogram->capacity - 1;
    uint32_t position = (uint32_t)(staleness * UINT64_C(0x9e3779b97f4a7c15) >> 33) & mask;
    while (histogram->cells[position] && histogram->cells[position] >> COUNT_BITS != staleness)
        position = (position + 1) & mask;
    return &histogram->cells[position];
}

static void grow(struct histogram *histogram) {
    struct histogram larger = {.capacity = histogram->capacity ? 2 * histogram->capacity : 16,
                               .used = histogram->used};
    larger.cells = calloc(larger.capacity, sizeof *larger.cells);
    if (!larger.cells)
        memory_exhausted();
    for (uint32_t i = 0; i < histogram->capacity; i++)
        if (histogram->cells[i])
            *cell_for(&larger, histogram->cells[i] >> COUNT_BITS) = histogram->cells[i];
    free(histogram->cells);
    *histogram = larger;
}

void histogram_add(struct histogram *histogram, uint64_t staleness, uint64_t pushes) {
    staleness = min_u64(staleness, UINT64_MAX >> COUNT_BITS);
    if (histogram->used >= histogram->capacity / 4 * 3)
        grow(histogram);
    uint64_t *cell = cell_for(histogram, staleness);
    histogram->used += *cell == 0;
    *cell = staleness << COUNT_BITS | min_u64((*cell & count_mask) + pushes, count_mask);
}

void histogram_merge(struct histogram *into, const struct histogram *from) {
    for (uint32_t i = 0; i < from->capacity; i++)
        if (from->cells[i])
            histogram_add(into, from->cells[i] >> COUNT_BITS, from->cells[i] & count_mask);
}

void histogram_free(struct histogram *histogram) {
    free(histogram->cells);
    *histogram = (struct histogram){0};
}

static int compare_bins(const void *a, const void *b) {
    const struct histogram_bin *first = a, *second = b;
    return first->staleness < second->staleness ? -1 : 1;
}

struct histogram_bin *histogram_bins(const struct histogram *histogram, struct arena *arena) {
    struct histogram_bin *bins = arena_alloc(arena, histogram->used, sizeof *bins);
    for (uint32_t i = 0, found = 0; i < histogram->capacity; i++)
        if (histogram->cells[i])
            bins[found++] =
                (struct histogram_bin){histogram->cells[i] >> COUNT_BITS, histogram->cells[i] & count_mask};
    qsort(bins, histogram->used, sizeof *bins, compare_bins);
    return bins;
}

/* The staleness of the push at `rank`, from 0, in rising order. */
static double ranked(const struct histogram_bin *bins, uint64_t rank) {
    for (; rank >= bins->pushes; bins++)
        rank -= bins->pushes;
    return (double)bins->staleness;
}

struct staleness_summary histogram_summary(const struct histogram *histogram, int64_t bound) {
    if (histogram->used == 0)
        return (struct staleness_summary){NAN, NAN, NAN, NAN, NAN};
    struct arena scratch = {0};
    const struct histogram_bin *bins = histogram_bins(histogram, &scratch);
    uint64_t pushes = 0, over = 0;
    double sum = 0, squares = 0;
    for (uint32_t i = 0; i < histogram->used; i++) {
        pushes += bins[i].pushes;
        over += (int64_t)bins[i].staleness > bound ? bins[i].pushes : 0;
        sum += (double)bins[i].staleness * (double)bins[i].pushes;
    }
    const double mean = sum / (double)pushes;
    for (uint32_t i = 0; i < histogram->used; i++)
        squares += pow((double)bins[i].staleness - mean, 2) * (double)bins[i].pushes;
    const struct staleness_summary summary = {
        .mean = mean,
        .median = (ranked(bins, (pushes - 1) / 2) + ranked(bins, pushes / 2)) / 2,
        .deviation = sqrt(squares / (double)pushes),
        .highest = (double)bins[histogram->used - 1].staleness,
        .percent_over = bound < 0 ? (double)NAN : 100 * (double)over / (double)pushes};
    arena_free(&scratch);
    return summary;
}
