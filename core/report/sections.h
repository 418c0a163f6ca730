/* The parts of a page that compare runs, which a comparison and a sweep's report share. */
#ifndef CORE_REPORT_SECTIONS_H
#define CORE_REPORT_SECTIONS_H

#include "core/report/curves.h"
#include "core/report/page.h"
#include "core/report/summary.h"

/* How many runs a page has room for. Its curves show the first SERIES_STYLES. */
enum {
    LISTED_RUNS = 100,
    DETAILED_SERVERS = 14 /* of all runs together */
};

struct report_run {
    const char *folder, *label;
    struct run_summary summary;
};

struct run_set {
    const struct report_run *runs;
    size_t count;
    uint64_t budget;             /* bytes to read of each metrics.csv */
    enum curve_kind target_kind; /* the curve on which `target` is drawn */
    const char *target_metric;   /* or the workers' metric on which it is; NULL for none */
    double target;               /* NaN for none */
};

/* "time", "virtual time", or words for a mixture. */
const char *clock_name(size_t virtual_runs, size_t runs);

/* The runs' curves, and then their servers, workers and timelines. */
bool sections_write(struct page *page, const struct run_set *set, struct error *error);

#endif
