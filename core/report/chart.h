/* SVG charts: the frame, axes and legend that all of them share, and the charts of a run.
 *
 * A chart has a fixed height and takes the width of its column. Horizontal positions are percentages, so that
 * it fits any window while its text keeps its size. Axes are drawn in the margins around it.
 */
#pragma once

#include "core/report/axis.h"
#include "core/report/curves.h"
#include "core/report/page.h"
#include "core/report/summary.h"

enum {
    CANVAS_WIDTH = 2000,
    LINE_UNITS_PER_PIXEL = 3, /* vertically, on the canvas of a curve */
    TIMELINE_WORKERS = 16
};

struct chart {
    struct page *page;
    int height; /* in pixels */
    struct axis x, y;
    int label_pixels; /* the width of labels to its left that are not those of `y` */

    /* For the chart's own SVG file. With no `name` it gets none. */
    const char *title, *name;
    bool has_legend; /* the page's latest legend is this chart's */
};

/* `description` is for screen readers. A `wide` chart has no margin for a vertical axis. */
void chart_open(const struct chart *chart, const char *description, bool wide);
void chart_close(const struct chart *chart);

/* An axis is drawn with its grid lines, tick labels and title. */
void chart_x_axis(const struct chart *chart);
void chart_y_axis(const struct chart *chart);
void chart_y_title(const struct chart *chart, const char *title);

/* SVG paths cannot use percentages, so they go on a canvas, which is CANVAS_WIDTH units wide, is stretched to
 * fit the chart, and clips them. Vertically it has `units` to a pixel. */
void canvas_open(const struct chart *chart, int units);
void canvas_close(const struct chart *chart);

/* A value's position: from the left in percent or in canvas units, and from the top in pixels. */
double chart_percent(const struct chart *chart, double x);
long canvas_x(const struct chart *chart, double x);
double chart_y(const struct chart *chart, double y);

/* `sample` is well-formed SVG for a space of 34 by 12 pixels. Neither text is copied. */
void legend_open(struct page *page);
void legend_entry(struct page *page, const char *sample, const char *label);
void legend_close(struct page *page);

struct line_series {
    const char *label; /* NULL leaves the series out of the legend */
    struct curve curve;
    bool diverged;
};

struct line_charts {
    const char *heading, *y_title, *time_title;
    unsigned y_flags; /* flags for axis_fit */
    double target;    /* drawn as a horizontal line; NaN for none */
    const struct line_series *series;
    size_t count; /* at most SERIES_STYLES */
    int worse;    /* 1 if higher values are worse, -1 if lower ones are, 0 to keep all values in view */
    bool no_heading;
    bool by_rounds, by_bytes; /* it also has these charts */
};

/* Writes a section with the series against time, steps and any further axes, or nothing if all are empty. */
void lines_write(struct page *page, const struct line_charts *charts);

/* Draws the distribution of staleness over a server's pushes, `height` pixels high. */
void histogram_write(struct page *page, const struct server_summary *server, int height);

/* Writes a section on the workers' rows, if the folder has a worker_rows.csv. */
void worker_rows_draw(struct page *page, const char *folder, const struct run_summary *run);

/* Draws the start of trace.csv: about `pushes` pushes for each of the first `workers` (at most
 * TIMELINE_WORKERS). With roles it shows only workers that push, and no waiting, which the trace does not
 * record. */
void timeline_write(struct page *page, const char *folder, const struct run_summary *summary, size_t workers,
                    size_t pushes);

/* Writes a section on the processes of a served run: when each came and went, and whom it hosted. A damaged
 * processes.csv gets a note. */
void processes_draw(struct page *page, const char *folder, const struct run_summary *run);

/* The flags say which kinds of run the timelines below the legend show. */
void timeline_legend(struct page *page, bool without_roles, bool with_roles);
