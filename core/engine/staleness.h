/* Counts of pushes by staleness. They take memory for the values that occur, not for the highest one: ten
 * thousand workers each see staleness in the tens of thousands. */
#ifndef CORE_ENGINE_STALENESS_H
#define CORE_ENGINE_STALENESS_H

#include "core/base/arena.h"

/* Start it as {0}. */
typedef struct {
    uint64_t *cells; /* a hash table */
    uint32_t capacity, used;
} histogram;

/* Staleness above 268,435,455 counts as that. */
void histogram_add(histogram *counts, uint64_t staleness, uint64_t pushes);
void histogram_merge(histogram *into, const histogram *from);
void histogram_free(histogram *counts);

typedef struct {
    uint64_t staleness, pushes;
} bar;

/* Its counts->used bars, in rising order of staleness. */
bar *histogram_bars(const histogram *counts, arena *memory);

/* All NaN if there are no pushes, as is `percent_over` if there is no bound. */
typedef struct {
    double mean, median, deviation, highest, percent_over;
} staleness_figures;

/* `bound` is negative if there is none. */
staleness_figures histogram_figures(const histogram *counts, int64_t bound);

#endif
