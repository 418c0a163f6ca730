/* A sweep's results as tables, a bar chart and a report. */
#pragma once

#include "core/report/page.h"
#include "core/report/table.h"
#include "core/sweep/ranking.h"

enum {
    FURTHER_FIGURES = 15
};

/* Prints the ranking, and writes results.csv, runs.csv, plot.svg and report.html in the sweep's folder. */
bool sweep_results_write(const struct ranking *ranking, struct error *error);

/* Writes only the report. A NULL `path` means report.html in the sweep's folder. */
bool sweep_report_write(const struct ranking *ranking, const char *path, struct error *error);

/* The table for people, with the first `limit` combinations that are the best of their group. With `links`,
 * each label links to its median run's report, relative to the sweep's folder. */
struct table ranking_table(struct arena *arena, const struct ranking *ranking, size_t limit, bool links);

/* The table of rounds, bytes, the shape of the weights and metrics, with up to FURTHER_FIGURES of them. */
struct table further_table(struct arena *arena, const struct ranking *ranking, size_t limit);

/* The table of differences from the baseline, and how to read it. With no baseline it has no rows. */
struct table differences_table(struct arena *arena, const struct ranking *ranking, size_t limit);
const char *differences_method(const struct ranking *ranking);

/* The contents of results.csv and runs.csv. */
struct table combinations_table(struct arena *arena, const struct ranking *ranking);
struct table runs_table(struct arena *arena, const struct ranking *ranking);

/* What the combinations are ranked by: "Virtual time to a test accuracy of 85%". */
const char *ranking_title(struct arena *arena, const struct ranking *ranking);

/* How to read the statistics: "Means of 3 seeds with 95% intervals." */
const char *ranking_method(struct arena *arena, const struct ranking *ranking);

/* Returns text such as "0.35 ± 0.02", or NULL if there is no value. */
const char *interval_text(struct arena *arena, struct interval interval, enum statistic stat);

/* Returns text such as "1 diverged, 2 failed", or NULL if no seed was lost. */
const char *lost_seeds_text(struct arena *arena, const struct aggregate *aggregate);

/* These draw a bar with its interval for each combination, in a page or as an SVG file. */
void bars_write(struct page *page, const struct ranking *ranking);
bool bars_write_svg(const struct ranking *ranking, const char *path, struct error *error);
