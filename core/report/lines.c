/* Draws curves as line charts. */
#include "core/report/chart.h"

#include "core/report/text.h"

#include <math.h>
#include <stdlib.h>

enum {
    HEIGHT = 240,
    CROWDED_HEIGHT = 330,
    FEW_SERIES = 6, /* a chart with more series is taller, and may crop the worst values */
    UNITS_PER_PIXEL = 3,
    MARKERS_PER_CURVE = 3 /* a short curve has a marker at every point */
};

static double x_of(const struct curve_point *point, bool by_time) {
    return by_time ? point->time : point->steps;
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
        worst[count] = last[count] = charts->worse * curve->points[curve->count - 1].value;
        for (size_t k = 0; k < curve->count; k++)
            worst[count] = fmax(worst[count], charts->worse * curve->points[k].value);
        count++;
    }
    if (count <= FEW_SERIES)
        return INFINITY;
    qsort(worst, count, sizeof *worst, ascending);
    qsort(last, count, sizeof *last, ascending);
    return fmax(worst[count / 2], last[3 * count / 4]);
}

/* A run that diverged would flatten the others, so it counts only if there are no others. */
static struct axis fit_y(const struct line_charts *charts) {
    const double limit = worst_shown(charts);
    struct extent in_view = {0}, every_value = {0};
    for (size_t i = 0; i < charts->count; i++)
        for (size_t k = 0; k < charts->series[i].curve.count; k++) {
            const double value = charts->series[i].curve.points[k].value;
            extent_add(&every_value, value);
            if (!charts->series[i].diverged && charts->worse * value <= limit)
                extent_add(&in_view, value);
        }
    struct extent extent = in_view.count ? in_view : every_value;
    extent_add(&extent, charts->target);
    return axis_fit(charts->y_title, extent, charts->y_flags);
}

static struct axis fit_x(const struct line_charts *charts, bool by_time) {
    struct extent extent = {0};
    for (size_t i = 0; i < charts->count; i++)
        for (size_t k = 0; k < charts->series[i].curve.count; k++)
            extent_add(&extent, x_of(&charts->series[i].curve.points[k], by_time));
    return axis_fit(by_time ? charts->time_title : "steps", extent,
                    AXIS_FROM_ZERO | AXIS_TIGHT | (by_time ? 0 : AXIS_INTEGER));
}

static void draw_path(const struct chart *chart, const struct curve *curve, bool by_time) {
    canvas_open(chart, UNITS_PER_PIXEL);
    fputs("<path class=\"line\" d=\"", chart->page->stream);
    long last_x = 0, last_y = 0;
    for (size_t k = 0; k < curve->count; k++) {
        const long x = canvas_x(chart, x_of(&curve->points[k], by_time));
        const long y = lround(UNITS_PER_PIXEL * chart_y(chart, curve->points[k].value));
        fprintf(chart->page->stream, "%c%ld %ld", k ? ' ' : 'm', x - last_x, y - last_y);
        last_x = x;
        last_y = y;
    }
    fputs("\"/>", chart->page->stream);
    canvas_close(chart);
}

/* Markers are staggered from one series to the next, so that they do not hide each other. */
static bool has_marker(size_t point, size_t points, size_t series, size_t count) {
    if (point + 1 == points || points * count <= 36)
        return true;
    const size_t spacing = (points + MARKERS_PER_CURVE - 1) / MARKERS_PER_CURVE;
    return point % spacing == spacing * (series + 1) / (count + 1);
}

static void draw_markers(const struct chart *chart, const struct line_charts *charts, size_t index,
                         bool by_time) {
    const struct line_series *series = &charts->series[index];
    for (size_t k = 0; k < series->curve.count; k++) {
        const double x = chart_percent(chart, x_of(&series->curve.points[k], by_time));
        const double y = chart_y(chart, series->curve.points[k].value);
        const double inside = fmin(fmax(y, 0), chart->height);
        if (series->diverged && k + 1 == series->curve.count)
            fprintf(chart->page->stream, "<use href=\"#end\" x=\"%.4g%%\" y=\"%.4g\"/>", x, inside);
        else if (y == inside && has_marker(k, series->curve.count, index, charts->count))
            fprintf(chart->page->stream, "<use href=\"#m%zu\" x=\"%.4g%%\" y=\"%.4g\"/>",
                    index % SERIES_MARKERS, x, y);
    }
}

static void draw_chart(struct page *page, const struct line_charts *charts, bool by_time) {
    const struct chart chart = {page, charts->count > FEW_SERIES ? CROWDED_HEIGHT : HEIGHT,
                                fit_x(charts, by_time), fit_y(charts)};
    chart_open(&chart, arena_printf(&page->arena, "%s against %s", charts->heading, chart.x.title), false);
    chart_y_axis(&chart);
    chart_x_axis(&chart);
    if (isfinite(charts->target)) {
        const double y = chart_y(&chart, charts->target);
        fprintf(page->stream, "<line class=\"guide ink\" x2=\"100%%\" y1=\"%.4g\" y2=\"%.4g\"/>", y, y);
    }
    for (size_t i = charts->count; i-- > 0;) {
        if (charts->series[i].curve.count == 0)
            continue;
        fprintf(page->stream, "\n<g class=\"series s%zu\">", i);
        draw_path(&chart, &charts->series[i].curve, by_time);
        draw_markers(&chart, charts, i, by_time);
        fputs("</g>", page->stream);
    }
    chart_close(&chart);
}

static void write_legend(struct page *page, const struct line_charts *charts) {
    const struct axis axis = fit_y(charts);
    bool diverged = false;
    fputs("<ul class=legend>", page->stream);
    for (size_t i = 0; i < charts->count; i++) {
        const struct curve *curve = &charts->series[i].curve;
        if (curve->count == 0)
            continue;
        diverged = diverged || charts->series[i].diverged;
        const double end = axis_position(&axis, curve->points[curve->count - 1].value);
        const char *suffix = end < -1e-6      ? " (ends below the chart)"
                             : end > 1 + 1e-6 ? " (ends above the chart)"
                                              : "";
        if (charts->series[i].label)
            legend_entry(page,
                         arena_printf(&page->arena,
                                      "<g class=s%zu><path class=line d=\"M0 6h34\"/>"
                                      "<use href=\"#m%zu\" x=17 y=\"6\"/></g>",
                                      i, i % SERIES_MARKERS),
                         arena_printf(&page->arena, "%s%s", charts->series[i].label, suffix));
    }
    if (isfinite(charts->target))
        legend_entry(page, "<path class=\"guide ink\" d=\"M0 6h34\"/>", "target");
    if (diverged)
        legend_entry(page, "<use href=\"#end\" x=26 y=\"6\"/>", "last value before diverging");
    fputs("</ul>\n", page->stream);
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
    draw_chart(page, charts, true);
    draw_chart(page, charts, false);
    fputs("</div></section>\n", page->stream);
}
