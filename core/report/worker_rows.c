/* Draws worker_rows.csv: how many rows the workers have, and of which classes. */
#include "core/report/chart.h"

#include "core/report/rows.h"
#include "core/report/text.h"
#include "core/store/folder.h"

#include <math.h>

enum {
    MAX_COLUMNS = 101, /* of workers or percentiles */
    MAX_CLASSES = 20,
    NUMBERED_COLUMNS = 12, /* with no more than these, each cell shows its number */
    SHADES = 8,
    CLASS_PIXELS = 20,
    CLASS_LABEL_BYTES = 16
};

enum {
    COLUMN_CLASS,
    COLUMN_ROWS,
    COLUMN_WORKER,
    COLUMN_PERCENTILE
};

/* Column i of the charts is the worker or the percentile first + i * stride. */
struct row_counts {
    bool percentiles, more_classes;
    double first, stride;
    size_t columns, classes;
    double totals[MAX_COLUMNS], cells[MAX_CLASSES][MAX_COLUMNS], largest_cell;
};

static void add_row(struct row_counts *counts, double key, double label, double rows) {
    const double position = (key - counts->first) / counts->stride;
    if (!(position >= 0 && position < MAX_COLUMNS && position == floor(position) && rows >= 0 && rows < 1e15))
        return;
    const size_t column = (size_t)position;
    counts->columns = column < counts->columns ? counts->columns : column + 1;
    if (isnan(label) || !counts->percentiles)
        counts->totals[column] += rows;
    counts->more_classes |= label >= MAX_CLASSES;
    if (!(label >= 0 && label < MAX_CLASSES))
        return;
    counts->cells[(size_t)label][column] = rows;
    counts->classes = (size_t)label < counts->classes ? counts->classes : (size_t)label + 1;
    counts->largest_cell = fmax(counts->largest_cell, rows);
}

static bool read_counts(struct row_counts *counts, const char *path, double workers, struct error *error) {
    static const char *const names[] = {"class", "rows", "worker", "percentile", NULL};
    struct row_reader reader;
    rows_open(&reader, path, names, COLUMN_WORKER, error);
    while (rows_next(&reader)) {
        const double worker = rows_number(&reader, COLUMN_WORKER);
        const double key = isnan(worker) ? rows_number(&reader, COLUMN_PERCENTILE) : worker;
        if (counts->stride == 0) {
            counts->percentiles = isnan(worker);
            counts->first = key;
            counts->stride = fmax(1, ceil((counts->percentiles ? 101 : workers) / MAX_COLUMNS));
        }
        add_row(counts, key, rows_number(&reader, COLUMN_CLASS), rows_number(&reader, COLUMN_ROWS));
    }
    return rows_close(&reader);
}

static struct axis fit_columns(struct page *page, const struct row_counts *counts) {
    struct extent extent = {0};
    extent_add(&extent, counts->first - counts->stride / 2);
    extent_add(&extent, counts->first + ((double)counts->columns - 0.5) * counts->stride);
    const char *title = counts->percentiles   ? "percentile of the workers"
                        : counts->stride == 1 ? "worker"
                                              : arena_printf(&page->arena, "worker (one in %s is shown)",
                                                             text_count(&page->arena, counts->stride));
    return axis_fit(title, extent, AXIS_INTEGER | AXIS_TIGHT);
}

/* Adds a rectangle to a path, with a gap on either side of it. */
static void add_rectangle(const struct chart *chart, const struct row_counts *counts, size_t column,
                          double top, double bottom) {
    const double left = CANVAS_WIDTH * ((double)column + 0.04) / (double)counts->columns;
    fprintf(chart->page->stream, "M%.0f %.4gV%.4gh%.0fV%.4gz", left, bottom, top,
            CANVAS_WIDTH * 0.92 / (double)counts->columns, bottom);
}

static void draw_totals(struct page *page, const struct row_counts *counts) {
    struct extent extent = {0};
    for (size_t column = 0; column < counts->columns; column++)
        extent_add(&extent, counts->totals[column]);
    const struct chart chart = {page,
                                (int)fmax(120, (double)counts->classes * CLASS_PIXELS),
                                fit_columns(page, counts),
                                axis_fit("rows", extent, AXIS_FROM_ZERO | AXIS_INTEGER),
                                .title = "Rows of each worker",
                                .name = "rows"};
    chart_open(&chart, chart.title, false);
    chart_y_axis(&chart);
    chart_x_axis(&chart);
    canvas_open(&chart, 1);
    fputs("<path class=\"bar s0\" d=\"", page->stream);
    for (size_t column = 0; column < counts->columns; column++)
        add_rectangle(&chart, counts, column,
                      fmin(chart_y(&chart, counts->totals[column]), chart.height - 1.5), chart.height);
    fputs("\"/>", page->stream);
    canvas_close(&chart);
    chart_close(&chart);
}

/* From 0 for no rows to SHADES. */
static int shade_of(const struct row_counts *counts, double rows) {
    return rows > 0 ? (int)ceil(SHADES * rows / counts->largest_cell) : 0;
}

static const char *shaded_path(struct arena *arena, int shade) {
    return arena_printf(arena, "<path class=\"bar s0\" opacity=\"%.3g\" d=\"", 0.8 * shade / SHADES);
}

static void draw_cells(const struct chart *chart, const struct row_counts *counts, int shade) {
    fputs(shaded_path(&chart->page->arena, shade), chart->page->stream);
    for (size_t label = 0; label < counts->classes; label++)
        for (size_t column = 0; column < counts->columns; column++)
            if (shade_of(counts, counts->cells[label][column]) == shade)
                add_rectangle(chart, counts, column, (double)label * CLASS_PIXELS + 1,
                              (double)(label + 1) * CLASS_PIXELS - 1);
    fputs("\"/>", chart->page->stream);
}

static const char *class_label(struct arena *arena, const struct run_summary *run, size_t label) {
    return label < run->class_count ? run->classes[label] : arena_printf(arena, "%zu", label);
}

static void label_class(const struct chart *chart, const struct row_counts *counts,
                        const struct run_summary *run, size_t label) {
    struct page *page = chart->page;
    const size_t y = label * CLASS_PIXELS + 14;
    page_element(page, arena_printf(&page->arena, "text class=\"end\" x=\"-7\" y=\"%zu\"", y),
                 class_label(&page->arena, run, label), CLASS_LABEL_BYTES);
    for (size_t column = 0; counts->columns <= NUMBERED_COLUMNS && column < counts->columns; column++)
        if (counts->cells[label][column] > 0 && counts->largest_cell < 1e5)
            fprintf(page->stream, "<text class=\"cell\" x=\"%.4g%%\" y=\"%zu\">%.0f</text>",
                    100 * ((double)column + 0.5) / (double)counts->columns, y, counts->cells[label][column]);
}

static void write_shades(struct page *page, const struct row_counts *counts) {
    legend_open(page);
    double shown = 0;
    for (int shade = 1; shade <= SHADES; shade *= 2) {
        const double rows = floor(counts->largest_cell * shade / SHADES);
        if (rows > shown)
            legend_entry(page,
                         arena_printf(&page->arena, "%sM0 0h34v12H0z\"/>",
                                      shaded_path(&page->arena, shade_of(counts, rows))),
                         text_amount(&page->arena, rows, "row"));
        shown = rows;
    }
    legend_close(page);
}

static void draw_classes(struct page *page, const struct row_counts *counts, const struct run_summary *run) {
    struct chart chart = {page,
                          (int)counts->classes * CLASS_PIXELS,
                          fit_columns(page, counts),
                          .title = "Rows of each class at each worker",
                          .name = "rows by class",
                          .has_legend = true};
    for (size_t label = 0; label < counts->classes; label++) {
        const size_t characters = terminal_text(NULL, class_label(&page->arena, run, label));
        chart.label_pixels =
            (int)fmax(chart.label_pixels, 8 * fmin((double)characters, CLASS_LABEL_BYTES + 1));
    }
    chart_open(&chart, chart.title, false);
    chart_y_title(&chart, "class");
    chart_x_axis(&chart);
    canvas_open(&chart, 1);
    for (int shade = 1; shade <= SHADES; shade++)
        draw_cells(&chart, counts, shade);
    canvas_close(&chart);
    for (size_t label = 0; label < counts->classes; label++)
        label_class(&chart, counts, run, label);
    chart_close(&chart);
}

void worker_rows_draw(struct page *page, const char *folder, const struct run_summary *run) {
    const char *path = arena_printf(&page->arena, "%s/" WORKER_ROWS_FILE, folder);
    struct row_counts counts = {0};
    if (!path_exists(path) || !read_counts(&counts, path, run->workers, page->error) || counts.columns == 0)
        return;
    fputs("<h2>Rows of the workers</h2>", page->stream);
    if (counts.classes > 0)
        write_shades(page, &counts);
    fputs("<div class=pair>", page->stream);
    if (counts.classes > 0)
        draw_classes(page, &counts, run);
    draw_totals(page, &counts);
    fputs("</div>\n", page->stream);
    if (counts.percentiles && counts.classes > 0)
        page_note(page, "Each class has percentiles of its own, so a column is not one worker.");
    if (counts.more_classes)
        page_note(page, "The first %d classes; " WORKER_ROWS_FILE " has them all.", MAX_CLASSES);
}
