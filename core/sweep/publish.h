/* Writing a sweep's results. */
#ifndef CORE_SWEEP_PUBLISH_H
#define CORE_SWEEP_PUBLISH_H

#include "core/sweep/ranking.h"

/* Prints the ranked table, and writes results.csv, runs.csv, plot.svg and report.html in the sweep's folder.
 */
bool publish_results(const struct ranking *results, struct error *error);

/* Only the report. A `path` of NULL stands for its usual place. */
bool publish_report(const struct ranking *results, const char *path, struct error *error);

#endif
