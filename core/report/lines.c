/* Drawing curves. */
#include "core/report/lines.h"

#include "core/report/chart.h"
#include "core/report/text.h"

#include <math.h>
#include <stdlib.h>

enum {
    HEIGHT = 240,
    CROWDED_HEIGHT = 330,
    CROWD = 6, /* series */
    UNITS = 3, /* of the canvas, to a pixel */
    MARKS = 3  /* on a long curve */
};

static double x_of(const struct curve_point *point, bool by_time) {
    return by_time ? point->time : point->steps;
}

static int ascending(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* How poor a value the chart has room for, times `worse`: the poorest of the typical series, and the last of
 * three in four. Early noise or one bad run would otherwise squeeze the rest into a line. */
static double poorest_shown(const struct line_charts *charts) {
    double poorest[SERIES_STYLES], last[SERIES_STYLES];
    size_t count = 0;
    for (size_t i = 0; i < charts->count; i++) {
        const struct curve *values = &charts->series[i].values;
        if (charts->series[i].diverged || values->count == 0)
            continue;
        poorest[count] = last[count] = charts->worse * values->points[values->count - 1].value;
        for (size_t k = 0; k < values->count; k++)
            poorest[count] = fmax(poorest[count], charts->worse * values->points[k].value);
        count++;
    }
    if (count <= CROWD)
        return INFINITY;
    qsort(poorest, count, sizeof *poorest, ascending);
    qsort(last, count, sizeof *last, ascending);
    return fmax(poorest[count / 2], last[3 * count / 4]);
}

/* A run that diverged would flatten the others, so it may leave the chart unless it is alone. */
static struct axis fit_y(const struct line_charts *charts) {
    const double limit = poorest_shown(charts);
    struct extent sound = {0}, all = {0};
    for (size_t i = 0; i < charts->count; i++)
        for (size_t k = 0; k < charts->series[i].values.count; k++) {
            const double value = charts->series[i].values.points[k].value;
            extent_add(&all, value);
            if (!charts->series[i].diverged && charts->worse * value <= limit)
                extent_add(&sound, value);
        }
    struct extent values = sound.count ? sound : all;
    extent_add(&values, charts->target);
    return axis_fit(charts->y_title, values, charts->y_flags);
}

static struct axis fit_x(const struct line_charts *charts, bool by_time) {
    struct extent values = {0};
    for (size_t i = 0; i < charts->count; i++)
        for (size_t k = 0; k < charts->series[i].values.count; k++)
            extent_add(&values, x_of(&charts->series[i].values.points[k], by_time));
    return axis_fit(by_time ? charts->time_title : "steps", values,
                    AXIS_FROM_ZERO | AXIS_TIGHT | (by_time ? 0 : AXIS_WHOLE));
}

static void draw_path(const struct chart *plot, const struct curve *values, bool by_time) {
    canvas_open(plot, UNITS);
    fputs("<path class=\"line\" d=\"", plot->out->stream);
    long last_x = 0, last_y = 0;
    for (size_t k = 0; k < values->count; k++) {
        const long x = canvas_x(plot, x_of(&values->points[k], by_time));
        const long y = lround(UNITS * chart_y(plot, values->points[k].value));
        fprintf(plot->out->stream, "%c%ld %ld", k ? ' ' : 'm', x - last_x, y - last_y);
        last_x = x;
        last_y = y;
    }
    fputs("\"/>", plot->out->stream);
    canvas_close(plot);
}

/* Markers are staggered from one series to the next, so that they do not hide each other. */
static bool has_marker(size_t point, size_t points, size_t series, size_t count) {
    if (point + 1 == points || points * count <= 36)
        return true;
    const size_t spacing = (points + MARKS - 1) / MARKS;
    return point % spacing == spacing * (series + 1) / (count + 1);
}

static void draw_markers(const struct chart *plot, const struct line_charts *charts, size_t index,
                         bool by_time) {
    const struct line_series *series = &charts->series[index];
    for (size_t k = 0; k < series->values.count; k++) {
        const double x = chart_percent(plot, x_of(&series->values.points[k], by_time));
        const double y = chart_y(plot, series->values.points[k].value);
        const double inside = fmin(fmax(y, 0), plot->height);
        if (series->diverged && k + 1 == series->values.count)
            fprintf(plot->out->stream, "<use href=\"#end\" x=\"%.4g%%\" y=\"%.4g\"/>", x, inside);
        else if (y == inside && has_marker(k, series->values.count, index, charts->count))
            fprintf(plot->out->stream, "<use href=\"#m%zu\" x=\"%.4g%%\" y=\"%.4g\"/>",
                    index % SERIES_MARKERS, x, y);
    }
}

static void draw_chart(struct page *out, const struct line_charts *charts, bool by_time) {
    const struct chart plot = {out, charts->count > CROWD ? CROWDED_HEIGHT : HEIGHT, fit_x(charts, by_time),
                               fit_y(charts)};
    chart_open(&plot, arena_printf(&out->arena, "%s against %s", charts->heading, plot.x.title), false);
    chart_y_axis(&plot);
    chart_x_axis(&plot);
    if (isfinite(charts->target)) {
        const double y = chart_y(&plot, charts->target);
        fprintf(out->stream, "<line class=\"guide ink\" x2=\"100%%\" y1=\"%.4g\" y2=\"%.4g\"/>", y, y);
    }
    for (size_t i = charts->count; i-- > 0;) {
        if (charts->series[i].values.count == 0)
            continue;
        fprintf(out->stream, "\n<g class=\"series s%zu\">", i);
        draw_path(&plot, &charts->series[i].values, by_time);
        draw_markers(&plot, charts, i, by_time);
        fputs("</g>", out->stream);
    }
    chart_close(&plot);
}

static void write_legend(struct page *out, const struct line_charts *charts) {
    const struct axis scale = fit_y(charts);
    bool diverged = false;
    fputs("<ul class=legend>", out->stream);
    for (size_t i = 0; i < charts->count; i++) {
        if (charts->series[i].values.count == 0)
            continue;
        diverged = diverged || charts->series[i].diverged;
        const struct curve *values = &charts->series[i].values;
        const double end = axis_position(&scale, values->points[values->count - 1].value);
        const char *suffix = end < -1e-6      ? " (ends below the chart)"
                             : end > 1 + 1e-6 ? " (ends above the chart)"
                                              : "";
        if (charts->series[i].label)
            legend_entry(out,
                         arena_printf(&out->arena,
                                      "<g class=s%zu><path class=line d=\"M0 6h34\"/>"
                                      "<use href=\"#m%zu\" x=17 y=\"6\"/></g>",
                                      i, i % SERIES_MARKERS),
                         arena_printf(&out->arena, "%s%s", charts->series[i].label, suffix));
    }
    if (isfinite(charts->target))
        legend_entry(out, "<path class=\"guide ink\" d=\"M0 6h34\"/>", "target");
    if (diverged)
        legend_entry(out, "<use href=\"#end\" x=26 y=\"6\"/>", "last value before diverging");
    fputs("</ul>\n", out->stream);
}

void lines_write(struct page *out, const struct line_charts *charts) {
    size_t points = 0;
    for (size_t i = 0; i < charts->count; i++)
        points += charts->series[i].values.count;
    if (points == 0)
        return;
    fputs("<section>", out->stream);
    if (!charts->bare)
        markup_element(out->stream, "h2", charts->heading, LABEL_BYTES);
    write_legend(out, charts);
    fputs("<div class=pair>", out->stream);
    draw_chart(out, charts, true);
    draw_chart(out, charts, false);
    fputs("</div></section>\n", out->stream);
}
