/* The sections of a page, which the reports of runs and of sweeps share. */
#pragma once

#include "core/report/curves.h"
#include "core/report/page.h"
#include "core/report/summary.h"

/* How much a page has room for. Its curves show the first SERIES_STYLES runs. */
enum {
    LISTED_RUNS = 100,
    SHOWN_SCORES = 8,
    SHOWN_METRICS = 12,
    SHOWN_SERVERS = 8
};

struct report_run {
    const char *folder, *label;
    struct run_summary summary;
    const char **other_seeds; /* folders of runs that the curves average with this one */
    size_t other_seed_count;
};

struct run_set {
    const struct report_run *runs;
    size_t count;
    uint64_t budget;             /* the bytes to read of each metrics.csv */
    double target;               /* drawn as a horizontal line; NaN for none */
    const char *target_metric;   /* the workers' metric on whose chart the target is drawn, or NULL */
    const char *target_score;    /* the further score on whose chart it is drawn, or NULL */
    enum curve_kind target_kind; /* the target's chart if both of those are NULL */
};

/* Up to `limit` of the metrics that some run reported, with the target's first. */
struct name_list metrics_to_plot(const struct run_set *set, size_t limit);

/* Up to `limit` of the runs' test scores other than the loss and the accuracy, with the target's first. */
struct name_list scores_to_show(const struct run_set *set, size_t limit);

/* Writes the runs' curves, and then their details. */
void sections_write(struct page *page, const struct run_set *set);

/* The details are the roles, queues, servers, workers and timelines. `losses` has a curve for each named
 * server, up to SHOWN_SERVERS. */
void run_details_write(struct page *page, const struct report_run *run, const struct curve *losses);
void comparison_details_write(struct page *page, const struct run_set *set);

/* Writes a table of the settings in which the runs differ, and then the first run's config.yaml. A file that
 * cannot be read gets a note. */
void config_section_write(struct page *page, const struct run_set *set);
