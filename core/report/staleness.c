/* Showing staleness, in all and by worker. */
#include "core/report/staleness.h"

#include "core/report/chart.h"
#include "core/report/table.h"
#include "core/report/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_BARS = 50,
    MIN_BARS = 8
};

struct bins {
    double pushes[MAX_BARS];
    size_t count, width;
    double total;
};

static struct bins bin_staleness(const struct server_summary *server) {
    size_t used = server->histogram_count;
    while (used > 0 && server->histogram[used - 1] == 0)
        used--;
    struct bins bins = {.width = used ? (used + MAX_BARS - 1) / MAX_BARS : 1,
                        .total = fmax(server->histogram_overflow, 0)};
    bins.count = (used + bins.width - 1) / bins.width;
    for (size_t staleness = 0; staleness < used; staleness++) {
        bins.pushes[staleness / bins.width] += server->histogram[staleness];
        bins.total += server->histogram[staleness];
    }
    return bins;
}

static void draw_bars(const struct chart *chart, const struct bins *bins) {
    const double width = (double)bins->width;
    canvas_open(chart, 1);
    fputs("<path class=\"bar s0\" d=\"", chart->page->stream);
    for (size_t i = 0; i < bins->count; i++) {
        const double left = (double)i * width - 0.5;
        /* However rare a staleness is, its bar can be seen. */
        const double top = fmin(chart_y(chart, bins->pushes[i] / bins->total), chart->height - 1.5);
        if (bins->pushes[i] > 0)
            fprintf(chart->page->stream, "M%ld %dV%.4gH%ldV%dz", canvas_x(chart, left + 0.08 * width),
                    chart->height, top, canvas_x(chart, left + 0.92 * width), chart->height);
    }
    fputs("\"/>", chart->page->stream);
    canvas_close(chart);
}

static void draw_bound(const struct chart *chart, double bound) {
    const double x = chart_percent(chart, bound + 0.5);
    if (isfinite(bound) && x >= 0 && x <= 100)
        fprintf(chart->page->stream,
                "<line class=\"guide ink\" x1=\"%.4g%%\" x2=\"%.4g%%\" y2=\"%d\"/>"
                "<text class=\"mid\" x=\"%.4g%%\" y=\"-4\">bound</text>",
                x, x, chart->height, x);
}

void histogram_write(struct page *page, const struct server_summary *server, int height) {
    const struct bins bins = bin_staleness(server);
    if (bins.total == 0) {
        page_note(page, "The run made no pushes.");
        return;
    }
    struct extent x_extent = {0}, y_extent = {0};
    extent_add(&x_extent, -0.5);
    extent_add(&x_extent, fmax((double)(bins.count * bins.width), MIN_BARS) - 0.5);
    for (size_t i = 0; i < bins.count; i++)
        extent_add(&y_extent, bins.pushes[i] / bins.total);
    const char *title = bins.width == 1
                            ? "staleness (versions)"
                            : arena_printf(&page->arena, "staleness (versions, %zu to a bar)", bins.width);
    const struct chart chart = {page, height, axis_fit(title, x_extent, AXIS_INTEGER | AXIS_TIGHT),
                                axis_fit("share of pushes", y_extent, AXIS_FROM_ZERO | AXIS_PERCENT)};
    chart_open(&chart, "Histogram of staleness", false);
    chart_y_axis(&chart);
    chart_x_axis(&chart);
    draw_bars(&chart, &bins);
    draw_bound(&chart, server->staleness_bound);
    chart_close(&chart);
    if (server->histogram_overflow > 0)
        page_note(page, "%s of pushes were too stale for the histogram.",
                  text_percent(&page->arena, server->histogram_overflow / bins.total));
}

/* A worker that never pushed counts as the stalest. */
static int stalest_first(const void *left, const void *right) {
    const struct worker_summary *a = left, *b = right;
    const double first = isnan(a->mean) ? INFINITY : a->mean, second = isnan(b->mean) ? INFINITY : b->mean;
    if (first != second)
        return first > second ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static void add_worker(struct table *table, const struct worker_summary *worker) {
    struct arena *arena = table->arena;
    table_number(table, "worker", arena_printf(arena, "%zu", worker->index));
    table_text(table, "role", worker->role);
    table_number(table, "steps", text_count(arena, worker->steps));
    table_number(table, "accepted pushes", text_count(arena, worker->accepted));
    table_number(table, "rejected", text_count(arena, worker->rejected));
    table_number(table, "invalid", worker->invalid > 0 ? text_count(arena, worker->invalid) : NULL);
    table_number(table, "mean staleness", text_number(arena, worker->mean));
    table_number(table, "median", text_number(arena, worker->median));
    table_number(table, "max", text_count(arena, worker->max));
    table_number(table, "waiting", text_percent(arena, worker->waiting_share));
    table_end_row(table);
}

void write_workers(struct page *page, const struct server_summary *server, size_t limit) {
    const size_t count = server->per_worker_count;
    if (count == 0)
        return;
    struct worker_summary *workers = arena_alloc(&page->arena, count, sizeof *workers);
    memcpy(workers, server->per_worker, count * sizeof *workers);
    if (count > limit)
        qsort(workers, count, sizeof *workers, stalest_first);
    struct table table = {.arena = &page->arena};
    for (size_t i = 0; i < count; i++)
        if (count <= limit || i < limit / 2 || i >= count - limit / 2)
            add_worker(&table, &workers[i]);
    table_write_html(page->stream, &table);
    if (count > limit)
        page_note(page, "The %zu stalest and the %zu freshest of %s; summary.json has them all.", limit / 2,
                  limit / 2, text_amount(&page->arena, (double)count, "worker"));
}
