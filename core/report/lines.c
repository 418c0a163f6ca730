/* Draws curves as line charts. */
#include "core/report/chart.h"

#include "core/report/bands.h"
#include "core/report/text.h"

#include <math.h>
#include <stdlib.h>

enum {
    HEIGHT = 240,
    CROWDED_HEIGHT = 330,
    FEW_SERIES = 6,       /* a chart with more series is taller, and may crop the worst values */
    MARKERS_PER_CURVE = 3 /* a short curve has a marker at every point */
};

/* One of a section's charts. */
struct line_chart {
    struct chart chart;
    enum x_axis axis;
    double unit; /* of the horizontal axis, such as 1e6 for megabytes */
};

static double last_value(const struct curve *curve) {
    return curve_band(curve, curve_band_length(curve, X_STEPS) - 1, X_STEPS).mean;
}

static int ascending(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* The worst value to keep in view, times `worse`: the median of the series' worst values or, if that is
 * worse, the upper quartile of their last values. Early noise or one bad run would otherwise flatten the
 * rest. */
static double worst_shown(const struct line_charts *charts) {
    double worst[SERIES_STYLES], last[SERIES_STYLES];
    size_t count = 0;
    for (size_t i = 0; i < charts->count; i++) {
        const struct curve *curve = &charts->series[i].curve;
        if (charts->series[i].diverged || curve->count == 0)
            continue;
        worst[count] = last[count] = charts->worse * last_value(curve);
        for (size_t k = 0; k < curve_band_length(curve, X_STEPS); k++)
            worst[count] = fmax(worst[count], charts->worse * curve_band(curve, k, X_STEPS).mean);
        count++;
    }
    if (count <= FEW_SERIES)
        return INFINITY;
    qsort(worst, count, sizeof *worst, ascending);
    qsort(last, count, sizeof *last, ascending);
    return fmax(worst[count / 2], last[3 * count / 4]);
}

/* A run that diverged would flatten the others, so it counts only if there are no others. A band counts only
 * as far as some seed reaches, since it may go below a loss of 0. */
static struct axis fit_y(const struct line_charts *charts) {
    const double limit = worst_shown(charts);
    struct extent in_view = {0}, every_value = {0};
    for (size_t i = 0; i < charts->count; i++)
        for (enum x_axis axis = 0; axis < X_AXES; axis++)
            for (size_t k = 0; k < curve_band_length(&charts->series[i].curve, axis); k++) {
                const struct band_point band = curve_band(&charts->series[i].curve, k, axis);
                const double ends[] = {fmax(band.low, band.lowest), band.mean, fmin(band.high, band.highest)};
                extent_add(&every_value, band.mean);
                for (size_t end = 0; end < 3; end++)
                    if (!charts->series[i].diverged && charts->worse * ends[end] <= limit)
                        extent_add(&in_view, ends[end]);
            }
    struct extent extent = in_view.count ? in_view : every_value;
    extent_add(&extent, charts->target);
    return axis_fit(charts->y_title, extent, charts->y_flags);
}

/* Sets the horizontal axis. False if no series has it. */
static bool fit_x(struct line_chart *line_chart, const struct line_charts *charts) {
    static const char *const byte_units[] = {"B", "kB", "MB", "GB", "TB"};
    const enum x_axis axis = line_chart->axis;
    struct extent extent = {0};
    for (const struct line_series *series = charts->series; series < charts->series + charts->count; series++)
        for (size_t k = curve_has_axis(&series->curve, axis) ? curve_band_length(&series->curve, axis) : 0;
             k-- > 0;)
            extent_add(&extent, curve_band(&series->curve, k, axis).x);
    const double thousands = axis == X_BYTES ? fmin(floor(log10(fmax(extent.max, 1)) / 3), 4) : 0;
    const char *const titles[X_AXES] = {charts->time_title, "steps", "rounds (versions)",
                                        arena_printf(&line_chart->chart.page->arena,
                                                     "bytes sent both ways (%s)",
                                                     byte_units[(size_t)thousands])};
    line_chart->unit = pow(1000, thousands);
    extent.min /= line_chart->unit;
    extent.max /= line_chart->unit;
    line_chart->chart.x =
        axis_fit(titles[axis], extent,
                 AXIS_FROM_ZERO | AXIS_TIGHT | (axis == X_STEPS || axis == X_ROUNDS ? AXIS_INTEGER : 0));
    return extent.count > 0;
}

/* Draws the mean or, as a `band`, a closed path along the upper edge and back along the lower. */
static void draw_path(const struct line_chart *line_chart, const struct curve *curve, bool band) {
    const struct chart *chart = &line_chart->chart;
    fprintf(chart->page->stream, "<path class=\"%s\" d=\"", band ? "band" : "line");
    const size_t points = curve_band_length(curve, line_chart->axis);
    long last_x = 0, last_y = 0;
    for (size_t i = 0; i < (band ? 2 : 1) * points; i++) {
        const size_t k = i < points ? i : 2 * points - 1 - i;
        const struct band_point point = curve_band(curve, k, line_chart->axis);
        const long x = canvas_x(chart, point.x / line_chart->unit);
        const long y = lround(LINE_UNITS_PER_PIXEL * chart_y(chart, !band    ? point.mean
                                                                    : i == k ? point.high
                                                                             : point.low));
        fprintf(chart->page->stream, "%c%ld %ld", i ? ' ' : 'm', x - last_x, y - last_y);
        last_x = x;
        last_y = y;
    }
    fputs("\"/>", chart->page->stream);
}

/* Markers are staggered from one series to the next, so that they do not hide each other. */
static bool has_marker(size_t point, size_t points, size_t series, size_t count) {
    if (point + 1 == points || points * count <= 36)
        return true;
    const size_t spacing = (points + MARKERS_PER_CURVE - 1) / MARKERS_PER_CURVE;
    return point % spacing == spacing * (series + 1) / (count + 1);
}

static void draw_markers(const struct line_chart *line_chart, const struct line_charts *charts,
                         size_t index) {
    const struct chart *chart = &line_chart->chart;
    const struct line_series *series = &charts->series[index];
    const size_t points = curve_band_length(&series->curve, line_chart->axis);
    for (size_t k = 0; k < points; k++) {
        const struct band_point point = curve_band(&series->curve, k, line_chart->axis);
        const double x = chart_percent(chart, point.x / line_chart->unit), y = chart_y(chart, point.mean);
        const double inside = fmin(fmax(y, 0), chart->height);
        if (series->diverged && k + 1 == points)
            fprintf(chart->page->stream, "<use href=\"#end\" x=\"%.4g%%\" y=\"%.4g\"/>", x, inside);
        else if (y == inside && has_marker(k, points, index, charts->count))
            fprintf(chart->page->stream, "<use href=\"#m%zu\" x=\"%.4g%%\" y=\"%.4g\"/>",
                    index % SERIES_MARKERS, x, y);
    }
}

static void draw_series(const struct line_chart *line_chart, const struct line_charts *charts, size_t index) {
    const struct chart *chart = &line_chart->chart;
    const struct curve *curve = &charts->series[index].curve;
    fprintf(chart->page->stream, "\n<g class=\"series s%zu\">", index);
    canvas_open(chart, LINE_UNITS_PER_PIXEL);
    draw_path(line_chart, curve, false);
    if (curve->means)
        draw_path(line_chart, curve, true);
    canvas_close(chart);
    draw_markers(line_chart, charts, index);
    fputs("</g>", chart->page->stream);
}

static void draw_chart(struct page *page, const struct line_charts *charts, enum x_axis axis) {
    static const char *const names[X_AXES] = {"time", "steps", "rounds", "bytes"};
    struct line_chart line_chart = {
        .chart = {page, charts->count > FEW_SERIES ? CROWDED_HEIGHT : HEIGHT, .y = fit_y(charts),
                  .title = charts->heading,
                  .name = arena_printf(&page->arena, "%.60s by %s", charts->heading, names[axis]),
                  .has_legend = true},
        .axis = axis};
    const struct chart *chart = &line_chart.chart;
    if (!fit_x(&line_chart, charts))
        return;
    chart_open(chart, arena_printf(&page->arena, "%s against %s", charts->heading, chart->x.title), false);
    chart_y_axis(chart);
    chart_x_axis(chart);
    if (isfinite(charts->target)) {
        const double y = chart_y(chart, charts->target);
        fprintf(page->stream, "<line class=\"guide ink\" x2=\"100%%\" y1=\"%.4g\" y2=\"%.4g\"/>", y, y);
    }
    for (size_t i = charts->count; i-- > 0;)
        if (curve_has_axis(&charts->series[i].curve, axis))
            draw_series(&line_chart, charts, i);
    chart_close(chart);
}

static void write_legend(struct page *page, const struct line_charts *charts) {
    const struct axis axis = fit_y(charts);
    bool diverged = false, has_band = false;
    legend_open(page);
    for (size_t i = 0; i < charts->count; i++) {
        const struct curve *curve = &charts->series[i].curve;
        if (curve->count == 0)
            continue;
        diverged = diverged || charts->series[i].diverged;
        has_band = has_band || curve->means;
        const double end = axis_position(&axis, last_value(curve));
        const char *suffix = end < -1e-6      ? " (ends below the chart)"
                             : end > 1 + 1e-6 ? " (ends above the chart)"
                                              : "";
        if (charts->series[i].label)
            legend_entry(page,
                         arena_printf(&page->arena,
                                      "<g class=\"s%zu\"><path class=\"line\" d=\"M0 6h34\"/>"
                                      "<use href=\"#m%zu\" x=\"17\" y=\"6\"/></g>",
                                      i, i % SERIES_MARKERS),
                         arena_printf(&page->arena, "%s%s", charts->series[i].label, suffix));
    }
    if (has_band)
        legend_entry(page, "<path class=\"band ink\" d=\"M0 0h34v12H0z\"/>",
                     "mean ± standard deviation over seeds");
    if (isfinite(charts->target))
        legend_entry(page, "<path class=\"guide ink\" d=\"M0 6h34\"/>", "target");
    if (diverged)
        legend_entry(page, "<use href=\"#end\" x=\"26\" y=\"6\"/>", "last value before diverging");
    legend_close(page);
}

void lines_write(struct page *page, const struct line_charts *charts) {
    size_t points = 0;
    for (size_t i = 0; i < charts->count; i++)
        points += charts->series[i].curve.count;
    if (points == 0)
        return;
    fputs("<section>", page->stream);
    if (!charts->no_heading)
        page_element(page, "h2", charts->heading, LABEL_BYTES);
    write_legend(page, charts);
    fputs("<div class=pair>", page->stream);
    const bool wanted[X_AXES] = {true, true, charts->by_rounds, charts->by_bytes};
    for (enum x_axis axis = 0; axis < X_AXES; axis++)
        if (wanted[axis])
            draw_chart(page, charts, axis);
    fputs("</div></section>\n", page->stream);
}
