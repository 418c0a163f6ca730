/* The totals of the metrics that worker plugins and policies report. */
#pragma once

#include <math.h>

#include "core/engine/job/message.h"

/* What has been reported of one metric. Checkpoints store this struct as it is. */
struct metric_totals {
    uint64_t count, recent_count; /* "recent" is since the last row of metrics.csv */
    double sum, recent_sum, last;
    double shown; /* the recent mean, or the last value under SSPFW_LATEST */
};

/* The metric's cell in the next row of metrics.csv. */
static inline double metric_recent(const struct metric_totals *totals) {
    return totals->recent_count > 0 ? totals->shown : (double)NAN;
}

static inline void metric_add(struct metric_totals *totals, const struct metric_report *report, bool latest) {
    totals->count += report->count;
    totals->recent_count += report->count;
    totals->sum += report->sum;
    totals->recent_sum += report->sum;
    totals->last = report->last;
    totals->shown = latest ? totals->last : totals->recent_sum / (double)totals->recent_count;
}
