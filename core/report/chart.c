/* Frames, axes and legends. What is written here is both HTML and well-formed XML. */
#include "core/report/chart.h"

#include "core/report/text.h"

#include <math.h>

void chart_open(const struct chart *plot, const char *description, bool wide) {
    FILE *stream = plot->out->stream;
    fprintf(stream, "<figure%s><svg height=\"%d\" role=\"img\" aria-label=\"", wide ? " class=\"wide\"" : "",
            plot->height);
    markup_text(stream, description, LABEL_BYTES);
    fputs("\">", stream);
}

void chart_close(const struct chart *plot) {
    fputs("</svg></figure>\n", plot->out->stream);
}

static const char *axis_title(const struct chart *plot, const struct axis *scale) {
    return scale->logarithmic ? arena_printf(&plot->out->arena, "%s, log scale", scale->title) : scale->title;
}

void chart_x_axis(const struct chart *plot) {
    FILE *stream = plot->out->stream;
    fputs("<g class=\"mid\">", stream);
    for (size_t i = 0; i < plot->x.tick_count; i++) {
        const double x = chart_percent(plot, plot->x.ticks[i].value);
        fprintf(stream, "<line class=\"grid\" x1=\"%.4g%%\" x2=\"%.4g%%\" y2=\"%d\"/>", x, x,
                plot->height + 4);
        fprintf(stream, "<text x=\"%.4g%%\" y=\"%d\">%s</text>", x, plot->height + 18,
                plot->x.ticks[i].label);
    }
    fprintf(stream, "<line class=\"base\" x2=\"100%%\" y1=\"%d\" y2=\"%d\"/><text x=\"50%%\" y=\"%d\">",
            plot->height, plot->height, plot->height + 37);
    markup_text(stream, axis_title(plot, &plot->x), LABEL_BYTES);
    fputs("</text></g>", stream);
}

void chart_y_title(const struct chart *plot, const char *title) {
    fprintf(plot->out->stream, "<text class=\"mid\" transform=\"rotate(-90)\" x=\"%d\" y=\"-53\">",
            -plot->height / 2);
    markup_text(plot->out->stream, title, LABEL_BYTES);
    fputs("</text>", plot->out->stream);
}

void chart_y_axis(const struct chart *plot) {
    FILE *stream = plot->out->stream;
    fputs("<g class=\"end\">", stream);
    for (size_t i = 0; i < plot->y.tick_count; i++) {
        const double y = chart_y(plot, plot->y.ticks[i].value);
        fprintf(stream, "<line class=\"grid\" x2=\"100%%\" y1=\"%.4g\" y2=\"%.4g\"/>", y, y);
        fprintf(stream, "<text x=\"-7\" y=\"%.0f\">%s</text>", y + 4, plot->y.ticks[i].label);
    }
    fputs("</g>", stream);
    chart_y_title(plot, axis_title(plot, &plot->y));
}

void canvas_open(const struct chart *plot, int units) {
    fprintf(plot->out->stream, "<svg viewBox=\"0 0 %d %d\" preserveAspectRatio=\"none\">", CANVAS_WIDTH,
            units * plot->height);
}

void canvas_close(const struct chart *plot) {
    fputs("</svg>", plot->out->stream);
}

double chart_percent(const struct chart *plot, double x) {
    return round(1e4 * axis_position(&plot->x, x)) / 100;
}

long canvas_x(const struct chart *plot, double x) {
    return lround(CANVAS_WIDTH * axis_position(&plot->x, x));
}

double chart_y(const struct chart *plot, double y) {
    return round(10 * plot->height * (1 - axis_position(&plot->y, y))) / 10;
}

void legend_entry(struct page *out, const char *sample, const char *label) {
    fprintf(out->stream, "<li><svg>%s</svg>", sample);
    markup_text(out->stream, label, LABEL_BYTES);
    fputs("</li>", out->stream);
}
