/* What all charts share: a frame with axes, and a legend.
 *
 * A chart has a fixed height and the width of its column. Across, it is drawn in percentages, so that it fits
 * any window while its text keeps its size. Axes stand in the margins around it.
 */
#ifndef CORE_REPORT_CHART_H
#define CORE_REPORT_CHART_H

#include "core/report/axis.h"
#include "core/report/page.h"

/* Paths cannot use percentages. They go in a canvas, which is this many units wide and is stretched to fit.
 */
enum {
    CANVAS_WIDTH = 2000
};

struct chart {
    struct page *page;
    int height; /* in pixels */
    struct axis x, y;
};

/* `description` is for screen readers. A `wide` chart has no margin for a vertical axis. */
void chart_open(const struct chart *chart, const char *description, bool wide);
void chart_close(const struct chart *chart);

/* Each draws grid lines, tick labels and the title. */
void chart_x_axis(const struct chart *chart);
void chart_y_axis(const struct chart *chart);
void chart_y_title(const struct chart *chart, const char *title);

/* The canvas has `units` to a pixel down, and clips what is drawn on it. */
void canvas_open(const struct chart *chart, int units);
void canvas_close(const struct chart *chart);

/* Where a value stands: across in percent or on the canvas, and down in pixels. */
double chart_percent(const struct chart *chart, double x);
long canvas_x(const struct chart *chart, double x);
double chart_y(const struct chart *chart, double y);

/* An item of a <ul class=legend>. `sample` is SVG for a space of 34 by 12 pixels. */
void legend_entry(struct page *page, const char *sample, const char *label);

#endif
