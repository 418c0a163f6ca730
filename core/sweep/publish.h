/* Writing a sweep's results. */
#ifndef CORE_SWEEP_PUBLISH_H
#define CORE_SWEEP_PUBLISH_H

#include "core/sweep/ranking.h"

/* Prints the ranked table, and writes results.csv, runs.csv, plot.svg and report.html in the sweep's folder.
 */
bool results_write(const struct ranking *ranking, struct error *error);

/* Only the report. A `path` of NULL stands for its usual place. */
bool sweep_report_write(const struct ranking *ranking, const char *path, struct error *error);

#endif
