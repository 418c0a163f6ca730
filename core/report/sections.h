/* The parts of a page that compare runs, which a comparison and a sweep's report share. */
#ifndef CORE_REPORT_SECTIONS_H
#define CORE_REPORT_SECTIONS_H

#include "core/report/curves.h"
#include "core/report/page.h"
#include "core/report/summary.h"

/* How many runs a page has room for. Its curves show the first SERIES_STYLES. */
enum {
    LISTED_RUNS = 100,
    DETAILED_RUNS = 14
};

typedef struct {
    const char *folder, *label;
    run_summary summary;
} shown_run;

typedef struct {
    const shown_run *runs;
    size_t count;
    uint64_t budget;        /* bytes to read of each metrics.csv */
    curve_kind target_kind; /* the curve on which `target` is drawn */
    double target;          /* NaN for none */
} run_set;

/* "time", "virtual time", or words for a mixture. */
const char *clock_name(size_t virtual_runs, size_t runs);

/* Loss, accuracy and the weights' norm. One run's losses share a chart. */
bool curves_section(page *out, const run_set *set, failure *error);

/* Each run's staleness, workers and timeline. */
bool workers_section(page *out, const run_set *set, failure *error);

#endif
