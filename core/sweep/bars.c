/* Draws a sweep's bar chart. Each label is above its bar, where it fits however narrow the window is. */
#include "core/sweep/results.h"

#include "core/report/chart.h"
#include "core/report/text.h"

#include <math.h>

enum {
    MAX_BARS = 24,
    LABEL_PIXELS = 23,
    ROW_PIXELS = 42, /* the height of a label and its bar together */
    BAR_PIXELS = 12,
    SVG_WIDTH = 664,
    SVG_LABEL_BYTES = 64
};

struct bar_chart {
    const struct ranking *ranking;
    enum statistic stat;
    const struct aggregate *rows[MAX_BARS];
    size_t count;
    const char *subtitle;
    struct chart chart;
};

/* Few seeds can give an interval many times the mean, so an interval may run off the chart. */
static struct axis fit_axis(const struct bar_chart *bars, const char *title) {
    struct extent extent = {0};
    for (size_t i = 0; i < bars->count; i++)
        for (size_t seed = 0; seed < bars->ranking->plan->seed_count; seed++)
            extent_add(&extent, bars->rows[i]->outcomes[seed].stats[bars->stat]);
    const double furthest = 1.25 * extent.max;
    for (size_t i = 0; i < bars->count; i++) {
        const struct interval interval = bars->rows[i]->stats[bars->stat];
        if (isfinite(interval.margin))
            extent_add(&extent, fmin(interval.mean + interval.margin, furthest));
    }
    return axis_fit(title, extent,
                    AXIS_FROM_ZERO | (bars->stat == STAT_TIME_TO_TARGET ? 0 : AXIS_MAY_BE_LOG));
}

static int row_pixels(const struct bar_chart *bars, size_t row) {
    return isfinite(bars->rows[row]->stats[bars->stat].mean) ? ROW_PIXELS : LABEL_PIXELS;
}

static struct bar_chart lay_out(struct page *page, const struct ranking *ranking) {
    const bool has_target = ranking->plan->target_kind != TARGET_NONE;
    struct bar_chart bars = {.ranking = ranking,
                             .stat = has_target ? STAT_TIME_TO_TARGET : ranking->final_loss,
                             .subtitle = ranking_method(&page->arena, ranking)};
    size_t groups = 0;
    for (size_t i = 0; i < ranking->plan->count; i++)
        if (ranking->aggregates[i].is_best && groups++ < MAX_BARS)
            bars.rows[bars.count++] = &ranking->aggregates[i];
    if (groups > bars.count)
        bars.subtitle =
            arena_printf(&page->arena, "%s The first %d of %zu.", bars.subtitle, MAX_BARS, groups);
    const char *title = has_target ? arena_printf(&page->arena, "%s (s)", ranking->clock) : "loss";
    bars.chart = (struct chart){.page = page, .height = 4, .x = fit_axis(&bars, title)};
    for (size_t i = 0; i < bars.count; i++)
        bars.chart.height += row_pixels(&bars, i);
    return bars;
}

static const char *describe_miss(struct arena *arena, const struct ranking *ranking,
                                 const struct aggregate *aggregate) {
    const char *end = ranking->plan->target_kind == TARGET_ACCURACY
                          ? text_percent(arena, aggregate->stats[STAT_ACCURACY].mean)
                          : text_number(arena, aggregate->stats[ranking->final_stat].mean);
    return end ? arena_printf(arena, "never reached; ended at %s", end) : "never reached";
}

static const char *describe_row(const struct bar_chart *bars, const struct aggregate *aggregate) {
    struct arena *arena = &bars->chart.page->arena;
    const size_t seeds = bars->ranking->plan->seed_count;
    const char *text = interval_text(arena, aggregate->stats[bars->stat], bars->stat);
    const char *lost = lost_seeds_text(arena, aggregate);
    if (bars->stat == STAT_TIME_TO_TARGET && aggregate->has_median)
        text = !text ? describe_miss(arena, bars->ranking, aggregate)
               : aggregate->reached == seeds
                   ? arena_printf(arena, "%s s", text)
                   : arena_printf(arena, "%s s; only %zu of %zu reached it", text, aggregate->reached, seeds);
    if (text && lost)
        return arena_printf(arena, "%s; %s", text, lost);
    return text ? text : lost ? lost : "";
}

static double percent_inside(const struct chart *chart, double value) {
    return fmin(fmax(chart_percent(chart, value), 0), 100);
}

/* An end that is off the chart has no cap. */
static void draw_interval(const struct chart *chart, struct interval interval, int middle) {
    const double ends[] = {interval.mean - interval.margin, interval.mean + interval.margin};
    fprintf(chart->page->stream,
            "<g class=\"whisker ink\"><line x1=\"%.4g%%\" x2=\"%.4g%%\" y1=\"%d\" y2=\"%d\"/>",
            percent_inside(chart, ends[0]), percent_inside(chart, ends[1]), middle, middle);
    for (size_t i = 0; i < 2; i++)
        if (ends[i] >= chart->x.low && ends[i] <= chart->x.high)
            fprintf(chart->page->stream, "<line x1=\"%.4g%%\" x2=\"%.4g%%\" y1=\"%d\" y2=\"%d\"/>",
                    chart_percent(chart, ends[i]), chart_percent(chart, ends[i]), middle - 4, middle + 4);
    fputs("</g>", chart->page->stream);
}

static void draw_bar(const struct bar_chart *bars, const struct aggregate *aggregate, int top) {
    const struct chart *chart = &bars->chart;
    const struct interval interval = aggregate->stats[bars->stat];
    if (!isfinite(interval.mean))
        return;
    const size_t seeds = bars->ranking->plan->seed_count;
    const size_t counted =
        bars->stat == STAT_TIME_TO_TARGET ? aggregate->reached : aggregate->outcome_counts[OUTCOME_OK];
    const double zero = percent_inside(chart, 0), end = percent_inside(chart, interval.mean);
    fprintf(chart->page->stream,
            "<rect class=\"bar s0 %s\" x=\"%.4g%%\" y=\"%d\" width=\"%.4g%%\" height=\"%d\"/>",
            counted < seeds ? "partial" : "pale", fmin(zero, end), top, fabs(end - zero), BAR_PIXELS);
    if (isfinite(interval.margin))
        draw_interval(chart, interval, top + BAR_PIXELS / 2);
}

static void draw(const struct bar_chart *bars, size_t label_bytes) {
    FILE *stream = bars->chart.page->stream;
    chart_x_axis(&bars->chart);
    int top = 0;
    for (size_t i = 0; i < bars->count; i++) {
        fprintf(stream, "\n<g class=\"halo\"><text y=\"%d\">", top + 16);
        page_element(bars->chart.page, "tspan class=\"name\"", bars->rows[i]->combination->label,
                     label_bytes);
        fprintf(stream, "<tspan dx=\"10\">%s</tspan></text></g>", describe_row(bars, bars->rows[i]));
        draw_bar(bars, bars->rows[i], top + 22);
        top += row_pixels(bars, i);
    }
}

/* The chart is blank when, for instance, there is no target and the workers report no loss. */
static bool is_blank(const struct bar_chart *bars) {
    for (size_t i = 0; i < bars->count; i++)
        if (*describe_row(bars, bars->rows[i]))
            return false;
    return true;
}

void bars_write(struct page *page, const struct ranking *ranking) {
    const struct bar_chart bars = lay_out(page, ranking);
    if (is_blank(&bars)) {
        page_note(page,
                  "No run has a final loss to be ranked by. `sweep.target` can name a worker's metric.");
        return;
    }
    const char *title = ranking_title(&page->arena, ranking);
    page_element(page, "h2", title, LABEL_BYTES);
    page_note(page, "%s", bars.subtitle);
    fputs("<div class=scroll>", page->stream);
    chart_open(&bars.chart, title, true);
    draw(&bars, LABEL_BYTES);
    chart_close(&bars.chart);
    fputs("</div>", page->stream);
}

bool bars_write_svg(const struct ranking *ranking, const char *path, struct error *error) {
    struct page page = {.error = error};
    const struct bar_chart bars = lay_out(&page, ranking);
    if (svg_open(&page, path, ranking_title(&page.arena, ranking), bars.subtitle, SVG_WIDTH,
                 bars.chart.height))
        draw(&bars, SVG_LABEL_BYTES);
    return svg_close(&page);
}
