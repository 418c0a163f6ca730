/* Drawing the main chart. A label stands above its bar, where it fits however narrow the window is. */
#include "core/sweep/bars.h"

#include "core/report/chart.h"
#include "core/report/text.h"
#include "core/sweep/listing.h"

#include <math.h>

enum {
    MOST_BARS = 24,
    LABEL_PIXELS = 23,
    ROW_PIXELS = 42, /* with a bar */
    BAR_PIXELS = 12,
    PICTURE_WIDTH = 664,
    PICTURE_LABEL_BYTES = 64
};

struct bar_chart {
    const struct ranking *results;
    enum figure measure;
    const struct standing *rows[MOST_BARS];
    size_t count;
    const char *subtitle;
    struct chart plot;
};

/* Few seeds can give an interval many times the mean. It may then leave the chart. */
static struct axis fit_axis(const struct bar_chart *bars, const char *title) {
    struct extent values = {0};
    for (size_t i = 0; i < bars->count; i++)
        for (size_t seed = 0; seed < bars->results->plan->seed_count; seed++)
            extent_add(&values, bars->rows[i]->outcomes[seed].figures[bars->measure]);
    const double furthest = 1.25 * values.most;
    for (size_t i = 0; i < bars->count; i++) {
        const struct interval value = bars->rows[i]->figures[bars->measure];
        if (isfinite(value.margin))
            extent_add(&values, fmin(value.mean + value.margin, furthest));
    }
    return axis_fit(title, values,
                    AXIS_FROM_ZERO | (bars->measure == FIGURE_TIME_TO_TARGET ? 0 : AXIS_MAY_BE_LOG));
}

static int row_pixels(const struct bar_chart *bars, size_t row) {
    return isfinite(bars->rows[row]->figures[bars->measure].mean) ? ROW_PIXELS : LABEL_PIXELS;
}

static struct bar_chart lay_out(struct page *out, const struct ranking *results) {
    const bool has_target = results->plan->goal != TARGET_NONE;
    struct bar_chart bars = {.results = results,
                             .measure = has_target ? FIGURE_TIME_TO_TARGET : results->final_loss,
                             .subtitle = listing_method(&out->arena, results)};
    size_t families = 0;
    for (size_t i = 0; i < results->plan->count; i++)
        if (results->standings[i].is_best && families++ < MOST_BARS)
            bars.rows[bars.count++] = &results->standings[i];
    if (families > bars.count)
        bars.subtitle =
            arena_printf(&out->arena, "%s The first %d of %zu.", bars.subtitle, MOST_BARS, families);
    const char *title = has_target ? arena_printf(&out->arena, "%s (s)", results->clock) : "loss";
    bars.plot = (struct chart){.out = out, .height = 4, .x = fit_axis(&bars, title)};
    for (size_t i = 0; i < bars.count; i++)
        bars.plot.height += row_pixels(&bars, i);
    return bars;
}

static const char *describe_miss(struct arena *arena, const struct ranking *results,
                                 const struct standing *entry) {
    const char *end = results->plan->goal == TARGET_ACCURACY
                          ? text_percent(arena, entry->figures[FIGURE_ACCURACY].mean)
                          : text_number(arena, entry->figures[results->final].mean);
    return end ? arena_printf(arena, "never reached; ended at %s", end) : "never reached";
}

static const char *describe_row(const struct bar_chart *bars, const struct standing *entry) {
    struct arena *arena = &bars->plot.out->arena;
    const size_t seeds = bars->results->plan->seed_count;
    const char *text = interval_text(arena, entry->figures[bars->measure], bars->measure);
    const char *mishaps = mishaps_text(arena, entry);
    if (bars->measure == FIGURE_TIME_TO_TARGET && entry->has_median)
        text = !text ? describe_miss(arena, bars->results, entry)
               : entry->reached == seeds
                   ? arena_printf(arena, "%s s", text)
                   : arena_printf(arena, "%s s; only %zu of %zu reached it", text, entry->reached, seeds);
    if (text && mishaps)
        return arena_printf(arena, "%s; %s", text, mishaps);
    return text ? text : mishaps ? mishaps : "";
}

static double percent_inside(const struct chart *plot, double value) {
    return fmin(fmax(chart_percent(plot, value), 0), 100);
}

/* An end that is off the chart has no cap. */
static void draw_interval(const struct chart *plot, struct interval value, int middle) {
    const double ends[] = {value.mean - value.margin, value.mean + value.margin};
    fprintf(plot->out->stream,
            "<g class=\"whisker ink\"><line x1=\"%.4g%%\" x2=\"%.4g%%\" y1=\"%d\" y2=\"%d\"/>",
            percent_inside(plot, ends[0]), percent_inside(plot, ends[1]), middle, middle);
    for (size_t i = 0; i < 2; i++)
        if (ends[i] >= plot->x.low && ends[i] <= plot->x.high)
            fprintf(plot->out->stream, "<line x1=\"%.4g%%\" x2=\"%.4g%%\" y1=\"%d\" y2=\"%d\"/>",
                    chart_percent(plot, ends[i]), chart_percent(plot, ends[i]), middle - 4, middle + 4);
    fputs("</g>", plot->out->stream);
}

static void draw_bar(const struct bar_chart *bars, const struct standing *entry, int top) {
    const struct chart *plot = &bars->plot;
    const struct interval value = entry->figures[bars->measure];
    if (!isfinite(value.mean))
        return;
    const size_t seeds = bars->results->plan->seed_count;
    const size_t counted = bars->measure == FIGURE_TIME_TO_TARGET ? entry->reached : entry->ended[FATE_SOUND];
    const double zero = percent_inside(plot, 0), end = percent_inside(plot, value.mean);
    fprintf(plot->out->stream,
            "<rect class=\"bar s0 %s\" x=\"%.4g%%\" y=\"%d\" width=\"%.4g%%\" height=\"%d\"/>",
            counted < seeds ? "partial" : "pale", fmin(zero, end), top, fabs(end - zero), BAR_PIXELS);
    if (isfinite(value.margin))
        draw_interval(plot, value, top + BAR_PIXELS / 2);
}

static void draw(const struct bar_chart *bars, size_t label_bytes) {
    FILE *stream = bars->plot.out->stream;
    chart_x_axis(&bars->plot);
    int top = 0;
    for (size_t i = 0; i < bars->count; i++) {
        fprintf(stream, "\n<g class=\"halo\"><text y=\"%d\"><tspan class=\"name\">", top + 16);
        markup_text(stream, bars->rows[i]->of->label, label_bytes);
        fprintf(stream, "</tspan><tspan dx=\"10\">%s</tspan></text></g>", describe_row(bars, bars->rows[i]));
        draw_bar(bars, bars->rows[i], top + 22);
        top += row_pixels(bars, i);
    }
}

/* As when there is no target and the workers push no loss. */
static bool is_blank(const struct bar_chart *bars) {
    for (size_t i = 0; i < bars->count; i++)
        if (*describe_row(bars, bars->rows[i]))
            return false;
    return true;
}

void bars_write(struct page *out, const struct ranking *results) {
    const struct bar_chart bars = lay_out(out, results);
    if (is_blank(&bars)) {
        page_note(out, "No run has a final loss to be ranked by. `sweep.target` can name a worker's metric.");
        return;
    }
    const char *title = listing_title(&out->arena, results);
    markup_element(out->stream, "h2", title, LABEL_BYTES);
    page_note(out, "%s", bars.subtitle);
    fputs("<div class=scroll>", out->stream);
    chart_open(&bars.plot, title, true);
    draw(&bars, LABEL_BYTES);
    chart_close(&bars.plot);
    fputs("</div>", out->stream);
}

bool bars_write_picture(const struct ranking *results, const char *path, struct error *error) {
    struct page out = {0};
    const struct bar_chart bars = lay_out(&out, results);
    if (picture_open(&out, path, listing_title(&out.arena, results), bars.subtitle, PICTURE_WIDTH,
                     bars.plot.height, error))
        draw(&bars, PICTURE_LABEL_BYTES);
    return picture_close(&out, error);
}
