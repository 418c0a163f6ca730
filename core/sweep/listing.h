/* A sweep's results as tables and phrases. */
#ifndef CORE_SWEEP_LISTING_H
#define CORE_SWEEP_LISTING_H

#include "core/report/table.h"
#include "core/sweep/ranking.h"

/* For people: the first `limit` of those that are the best of their family. With `links`, a label leads to
 * the median run's report from the sweep's folder. */
struct table ranking_table(struct arena *arena, const struct ranking *ranking, size_t limit, bool links);

/* results.csv and runs.csv. */
struct table combinations_table(struct arena *arena, const struct ranking *ranking);
struct table runs_table(struct arena *arena, const struct ranking *ranking);

/* What the combinations are ranked by: "Virtual time to a test accuracy of 85%". */
const char *ranking_title(struct arena *arena, const struct ranking *ranking);

/* How to read the figures: "Means over 3 seeds, with 95% intervals." */
const char *ranking_method(struct arena *arena, const struct ranking *ranking);

/* "0.35 ± 0.02", or NULL if there is no value. */
const char *interval_text(struct arena *arena, struct interval interval, enum statistic stat);

/* "1 diverged, 2 failed", or NULL if all seeds ended soundly. */
const char *lost_seeds_text(struct arena *arena, const struct aggregate *aggregate);

#endif
