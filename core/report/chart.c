/* Draws a chart's frame, axes and legend entries. The output is both HTML and well-formed XML. */
#include "core/report/chart.h"

#include "core/report/text.h"

#include <math.h>

/* Widths in pixels, to the left of a chart. */
enum {
    USUAL_MARGIN = 64, /* the style sheet's padding of a figure */
    TITLE_ASCENT = 11, /* from the margin's edge to the baseline of the axis's title */
    BESIDE_LABELS = 27 /* the title, and the gaps on both sides of the tick labels */
};

/* The most pixels that a tick's label takes, going by DejaVu Sans, the widest of the usual system fonts. */
static int label_width(const char *label) {
    int width = 0;
    for (; *label; label++)
        width += *label == '.' ? 4 : *label == '%' || *label == 'M' ? 12 : 8;
    return width;
}

static int left_margin(const struct chart *chart) {
    int margin = (int)fmax(USUAL_MARGIN, BESIDE_LABELS + chart->label_pixels);
    for (size_t i = 0; i < chart->y.tick_count; i++) {
        const int needed = BESIDE_LABELS + label_width(chart->y.ticks[i].label);
        margin = needed > margin ? needed : margin;
    }
    return margin;
}

static void begin_plot(const struct chart *chart) {
    struct page *page = chart->page;
    page->plots = arena_grow(&page->arena, page->plots, &page->plot_capacity, page->plot_count + 1,
                             sizeof *page->plots);
    page->plots[page->plot_count++] = (struct plot){.title = chart->title,
                                                    .name = chart->name,
                                                    .subject = page->subject,
                                                    .start = ftell(page->stream),
                                                    .height = chart->height,
                                                    .left_margin = left_margin(chart),
                                                    .legend = chart->has_legend ? page->legend : NULL};
}

void chart_open(const struct chart *chart, const char *description, bool wide) {
    FILE *stream = chart->page->stream;
    fputs(wide ? "<figure class=\"wide\"" : "<figure", stream);
    if (left_margin(chart) > USUAL_MARGIN)
        fprintf(stream, " style=\"padding-left:%dpx\"", left_margin(chart));
    fprintf(stream, "><svg height=\"%d\" role=\"img\" aria-label=\"", chart->height);
    markup_text(stream, description, LABEL_BYTES);
    fputs("\">", stream);
    if (chart->name)
        begin_plot(chart);
}

void chart_close(const struct chart *chart) {
    if (chart->name)
        chart->page->plots[chart->page->plot_count - 1].end = ftell(chart->page->stream);
    fputs("</svg></figure>\n", chart->page->stream);
}

static const char *axis_title(const struct chart *chart, const struct axis *axis) {
    return axis->logarithmic ? arena_printf(&chart->page->arena, "%s, log scale", axis->title) : axis->title;
}

void chart_x_axis(const struct chart *chart) {
    FILE *stream = chart->page->stream;
    fputs("<g class=\"mid\">", stream);
    for (size_t i = 0; i < chart->x.tick_count; i++) {
        const double x = chart_percent(chart, chart->x.ticks[i].value);
        fprintf(stream, "<line class=\"grid\" x1=\"%.4g%%\" x2=\"%.4g%%\" y2=\"%d\"/>", x, x,
                chart->height + 4);
        fprintf(stream, "<text x=\"%.4g%%\" y=\"%d\">%s</text>", x, chart->height + 18,
                chart->x.ticks[i].label);
    }
    fprintf(stream, "<line class=\"base\" x2=\"100%%\" y1=\"%d\" y2=\"%d\"/><text x=\"50%%\" y=\"%d\">",
            chart->height, chart->height, chart->height + 37);
    markup_text(stream, axis_title(chart, &chart->x), LABEL_BYTES);
    fputs("</text></g>", stream);
}

void chart_y_title(const struct chart *chart, const char *title) {
    fprintf(chart->page->stream, "<text class=\"mid\" transform=\"rotate(-90)\" x=\"%d\" y=\"%d\">",
            -chart->height / 2, TITLE_ASCENT - left_margin(chart));
    markup_text(chart->page->stream, title, LABEL_BYTES);
    fputs("</text>", chart->page->stream);
}

void chart_y_axis(const struct chart *chart) {
    FILE *stream = chart->page->stream;
    fputs("<g class=\"end\">", stream);
    for (size_t i = 0; i < chart->y.tick_count; i++) {
        const double y = chart_y(chart, chart->y.ticks[i].value);
        fprintf(stream, "<line class=\"grid\" x2=\"100%%\" y1=\"%.4g\" y2=\"%.4g\"/>", y, y);
        fprintf(stream, "<text x=\"-7\" y=\"%.0f\">%s</text>", y + 4, chart->y.ticks[i].label);
    }
    fputs("</g>", stream);
    chart_y_title(chart, axis_title(chart, &chart->y));
}

void canvas_open(const struct chart *chart, int units) {
    fprintf(chart->page->stream, "<svg viewBox=\"0 0 %d %d\" preserveAspectRatio=\"none\">", CANVAS_WIDTH,
            units * chart->height);
}

void canvas_close(const struct chart *chart) {
    fputs("</svg>", chart->page->stream);
}

double chart_percent(const struct chart *chart, double x) {
    return round(1e4 * axis_position(&chart->x, x)) / 100;
}

long canvas_x(const struct chart *chart, double x) {
    return lround(CANVAS_WIDTH * axis_position(&chart->x, x));
}

double chart_y(const struct chart *chart, double y) {
    return round(10 * chart->height * (1 - axis_position(&chart->y, y))) / 10;
}

void legend_open(struct page *page) {
    page->legend = NULL;
    fputs("<ul class=legend>", page->stream);
}

void legend_close(struct page *page) {
    fputs("</ul>\n", page->stream);
}

void legend_entry(struct page *page, const char *sample, const char *label) {
    struct legend_item **end = &page->legend;
    while (*end)
        end = &(*end)->next;
    *end = arena_alloc(&page->arena, 1, sizeof **end);
    **end = (struct legend_item){sample, label, NULL};
    fprintf(page->stream, "<li><svg>%s</svg>", sample);
    markup_text(page->stream, label, LABEL_BYTES);
    fputs("</li>", page->stream);
}
