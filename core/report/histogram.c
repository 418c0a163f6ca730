/* Draws the histogram of staleness. */
#include "core/report/chart.h"

#include "core/report/text.h"

#include <math.h>

enum {
    MAX_BARS = 50,
    MIN_BARS = 8
};

struct bins {
    double pushes[MAX_BARS];
    size_t count, width; /* a bin covers `width` values of staleness */
    double total;        /* all pushes, with those too stale for any bin */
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
        /* A bar is at least 1.5 pixels high, so that a rare staleness can be seen. */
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
    const struct chart chart = {page,
                                height,
                                axis_fit(title, x_extent, AXIS_INTEGER | AXIS_TIGHT),
                                axis_fit("share of pushes", y_extent, AXIS_FROM_ZERO | AXIS_PERCENT),
                                .title = "Staleness",
                                .name = "staleness"};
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
