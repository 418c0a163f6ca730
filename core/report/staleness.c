/* Showing staleness, in all and by worker. */
#include "core/report/staleness.h"

#include "core/report/chart.h"
#include "core/report/table.h"
#include "core/report/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_BARS = 50,
    LEAST_BARS = 8
};

struct bins {
    double pushes[MOST_BARS];
    size_t count, width;
    double total;
};

static struct bins gather_bins(const struct server_summary *summary) {
    size_t used = summary->histogram_count;
    while (used > 0 && summary->histogram[used - 1] == 0)
        used--;
    struct bins result = {.width = used ? (used + MOST_BARS - 1) / MOST_BARS : 1,
                          .total = fmax(summary->histogram_overflow, 0)};
    result.count = (used + result.width - 1) / result.width;
    for (size_t staleness = 0; staleness < used; staleness++) {
        result.pushes[staleness / result.width] += summary->histogram[staleness];
        result.total += summary->histogram[staleness];
    }
    return result;
}

static void draw_bars(const struct chart *plot, const struct bins *bars) {
    const double width = (double)bars->width;
    canvas_open(plot, 1);
    fputs("<path class=\"bar s0\" d=\"", plot->out->stream);
    for (size_t i = 0; i < bars->count; i++) {
        const double left = (double)i * width - 0.5;
        /* However rare a staleness is, its bar can be seen. */
        const double top = fmin(chart_y(plot, bars->pushes[i] / bars->total), plot->height - 1.5);
        if (bars->pushes[i] > 0)
            fprintf(plot->out->stream, "M%ld %dV%.4gH%ldV%dz", canvas_x(plot, left + 0.08 * width),
                    plot->height, top, canvas_x(plot, left + 0.92 * width), plot->height);
    }
    fputs("\"/>", plot->out->stream);
    canvas_close(plot);
}

static void draw_bound(const struct chart *plot, double bound) {
    const double x = chart_percent(plot, bound + 0.5);
    if (isfinite(bound) && x >= 0 && x <= 100)
        fprintf(plot->out->stream,
                "<line class=\"guide ink\" x1=\"%.4g%%\" x2=\"%.4g%%\" y2=\"%d\"/>"
                "<text class=\"mid\" x=\"%.4g%%\" y=\"-4\">bound</text>",
                x, x, plot->height, x);
}

void histogram_write(struct page *out, const struct server_summary *summary, int height) {
    const struct bins bars = gather_bins(summary);
    if (bars.total == 0) {
        page_note(out, "The run made no pushes.");
        return;
    }
    struct extent across = {0}, shares = {0};
    extent_add(&across, -0.5);
    extent_add(&across, fmax((double)(bars.count * bars.width), LEAST_BARS) - 0.5);
    for (size_t i = 0; i < bars.count; i++)
        extent_add(&shares, bars.pushes[i] / bars.total);
    const char *title = bars.width == 1
                            ? "staleness (versions)"
                            : arena_printf(&out->arena, "staleness (versions, %zu to a bar)", bars.width);
    const struct chart plot = {out, height, axis_fit(title, across, AXIS_WHOLE | AXIS_TIGHT),
                               axis_fit("share of pushes", shares, AXIS_FROM_ZERO | AXIS_PERCENT)};
    chart_open(&plot, "Histogram of staleness", false);
    chart_y_axis(&plot);
    chart_x_axis(&plot);
    draw_bars(&plot, &bars);
    draw_bound(&plot, summary->staleness_bound);
    chart_close(&plot);
    if (summary->histogram_overflow > 0)
        page_note(out, "%s of pushes were too stale for the histogram.",
                  text_percent(&out->arena, summary->histogram_overflow / bars.total));
}

/* A worker that never pushed counts as the stalest. */
static int stalest_first(const void *left, const void *right) {
    const struct worker_summary *a = left, *b = right;
    const double first = isnan(a->mean) ? INFINITY : a->mean, second = isnan(b->mean) ? INFINITY : b->mean;
    if (first != second)
        return first > second ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static void add_worker(struct table *grid, const struct worker_summary *worker) {
    struct arena *arena = grid->arena;
    table_number(grid, "worker", arena_printf(arena, "%zu", worker->index));
    table_text(grid, "role", worker->role);
    table_number(grid, "steps", text_count(arena, worker->steps));
    table_number(grid, "accepted pushes", text_count(arena, worker->accepted));
    table_number(grid, "rejected", text_count(arena, worker->rejected));
    table_number(grid, "invalid", worker->invalid > 0 ? text_count(arena, worker->invalid) : NULL);
    table_number(grid, "mean staleness", text_number(arena, worker->mean));
    table_number(grid, "median", text_number(arena, worker->median));
    table_number(grid, "max", text_count(arena, worker->max));
    table_number(grid, "waiting", text_percent(arena, worker->waiting_share));
    table_end_row(grid);
}

void workers_write(struct page *out, const struct server_summary *summary, size_t limit) {
    const size_t count = summary->per_worker_count;
    if (count == 0)
        return;
    struct worker_summary *workers = arena_alloc(&out->arena, count, sizeof *workers);
    memcpy(workers, summary->per_worker, count * sizeof *workers);
    if (count > limit)
        qsort(workers, count, sizeof *workers, stalest_first);
    struct table grid = {.arena = &out->arena};
    for (size_t i = 0; i < count; i++)
        if (count <= limit || i < limit / 2 || i >= count - limit / 2)
            add_worker(&grid, &workers[i]);
    table_write_html(out->stream, &grid);
    if (count > limit)
        page_note(out, "The %zu stalest and the %zu freshest of %s; summary.json has them all.", limit / 2,
                  limit / 2, text_amount(&out->arena, (double)count, "worker"));
}
