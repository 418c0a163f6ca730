/* A sweep's results as tables and phrases. */
#ifndef CORE_SWEEP_LISTING_H
#define CORE_SWEEP_LISTING_H

#include "core/report/table.h"
#include "core/sweep/ranking.h"

/* For people: the first `limit` of those that are the best of their family. With `links`, a label leads to
 * the median run's report from the sweep's folder. */
struct table listing_for_people(struct arena *arena, const struct ranking *results, size_t limit, bool links);

/* results.csv and runs.csv. */
struct table listing_by_combination(struct arena *arena, const struct ranking *results);
struct table listing_by_run(struct arena *arena, const struct ranking *results);

/* What the combinations are ranked by: "Virtual time to a test accuracy of 85%". */
const char *listing_title(struct arena *arena, const struct ranking *results);

/* How to read the figures: "Means over 3 seeds, with 95% intervals." */
const char *listing_method(struct arena *arena, const struct ranking *results);

/* "0.35 ± 0.02", or NULL if there is no value. */
const char *interval_text(struct arena *arena, struct interval value, enum figure kind);

/* "1 diverged, 2 failed", or NULL if all seeds ended soundly. */
const char *mishaps_text(struct arena *arena, const struct standing *entry);

#endif
