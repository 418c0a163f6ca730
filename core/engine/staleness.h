/* Counts of pushes by staleness. They take memory for the values that occur, not for the highest one: ten
 * thousand workers each see staleness in the tens of thousands. */
#ifndef CORE_ENGINE_STALENESS_H
#define CORE_ENGINE_STALENESS_H

#include "core/base/arena.h"

/* Start it as {0}. */
struct histogram {
    uint64_t *cells; /* a hash table */
    uint32_t capacity, used;
};

/* Staleness above 268,435,455 counts as that. */
void histogram_add(struct histogram *counts, uint64_t staleness, uint64_t pushes);
void histogram_merge(struct histogram *into, const struct histogram *from);
void histogram_free(struct histogram *counts);

struct bar {
    uint64_t staleness, pushes;
};

/* Its counts->used bars, in rising order of staleness. */
struct bar *histogram_bars(const struct histogram *counts, struct arena *arena);

/* All NaN if there are no pushes, as is `percent_over` if there is no bound. */
struct staleness_figures {
    double mean, median, deviation, highest, percent_over;
};

/* `bound` is negative if there is none. */
struct staleness_figures histogram_figures(const struct histogram *counts, int64_t bound);

#endif
