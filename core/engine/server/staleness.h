/* Histograms of pushes by staleness. They take memory only for the values that occur, since each of ten
 * thousand workers sees staleness in the tens of thousands. */
#pragma once

#include "core/base/arena.h"

/* Zero-initialize it. */
struct histogram {
    uint64_t *cells; /* a hash table */
    uint32_t capacity, used;
};

/* Staleness above 268,435,455 counts as that. */
void histogram_add(struct histogram *histogram, uint64_t staleness, uint64_t pushes);
void histogram_merge(struct histogram *into, const struct histogram *from);
void histogram_free(struct histogram *histogram);

struct histogram_bin {
    uint64_t staleness, pushes;
};

/* Returns histogram->used bins, in rising order of staleness. */
struct histogram_bin *histogram_bins(const struct histogram *histogram, struct arena *arena);

/* All NaN if there are no pushes, as is `percent_over` if there is no bound. */
struct staleness_summary {
    double mean, median, deviation, highest, percent_over;
};

/* `bound` is negative if there is none. */
struct staleness_summary histogram_summary(const struct histogram *histogram, int64_t bound);
