/* Line charts of curves. */
#ifndef CORE_REPORT_LINES_H
#define CORE_REPORT_LINES_H

#include "core/report/curves.h"
#include "core/report/page.h"

struct line_series {
    const char *label; /* NULL to leave it out of the legend */
    struct curve curve;
    bool diverged;
};

struct line_charts {
    const char *heading, *y_title, *time_title;
    unsigned y_flags; /* for axis_fit */
    double target;    /* drawn as a level line; NaN for none */
    const struct line_series *series;
    size_t count;    /* at most SERIES_STYLES */
    int worse;       /* 1 if higher values are worse, -1 if lower are, 0 to show all values */
    bool no_heading; /* it stands under a heading that is there already */
};

/* Writes a section with the series against time and against steps, or nothing if all are empty. */
void lines_write(struct page *page, const struct line_charts *charts);

#endif
