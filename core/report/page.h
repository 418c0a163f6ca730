/* An HTML page or an SVG file that is being written, with its colours, dashes and markers. */
#pragma once

#include "core/base/files.h"

/* Series number N has the CSS class `sN`. Any two differ in at least two of colour, dashes and marker. */
enum {
    SERIES_STYLES = 20,
    SERIES_MARKERS = 6
};

struct legend_item {
    const char *sample, *label;
    struct legend_item *next;
};

/* A chart of the page, as plots.h needs it. */
struct plot {
    const char *title, *name, *subject;
    long start, end; /* the offsets in the page of the content of its <svg> */
    int height, left_margin;
    const struct legend_item *legend;
};

/* Start it with `error` and the two flags. A failure while writing the page is recorded there, and writing
 * goes on until page_save. The arena is freed with the page. */
struct page {
    struct error *error;
    bool holds_lock; /* the writer is the run that has locked the page's folder */
    bool is_interim; /* that run will soon write it again, so its plots are not saved */
    FILE *stream;
    struct arena arena;
    const char *path;
    char *bytes; /* the page is made in memory, so that an interruption leaves no partial file */
    size_t size;
    const char *title;
    const char *subject; /* the run or the server that the next charts are of, where there are several */
    struct legend_item *legend; /* the latest */
    struct plot *plots;
    uint64_t plot_count, plot_capacity;
};

/* Starts an HTML file with a heading. It refuses to replace a file that is neither empty nor an earlier page.
 * Call page_save and page_free whatever the result. */
bool page_open(struct page *page, const char *path, const char *title);

/* Writes the file. After any error it returns false, and the old file stays. `bytes` then has the whole page,
 * until page_free. */
bool page_save(struct page *page);
void page_free(struct page *page);

/* The same for an SVG file, which svg_close saves and frees. It has its own background, so that it can be
 * read on a page of any colour. The drawing area of `width` by `height` pixels is below the title and the
 * subtitle. */
bool svg_open(struct page *page, const char *path, const char *title, const char *subtitle, int width,
              int height);
bool svg_close(struct page *page);

/* Adds the markers and dashes of series. Within the class `plot`, curves have `units` to a pixel. */
void svg_define_series(struct page *page, int units);

/* Writes an element with escaped text, as markup_text does. `tag` may have attributes: "p class=note". */
void page_element(struct page *page, const char *tag, const char *text, size_t limit);

/* Writes one labelled value of a <dl>, or nothing if `value` is NULL. */
void page_tile(struct page *page, const char *title, const char *value);

/* Writes a paragraph of small print, escaping its text. */
void page_note(struct page *page, const char *format, ...) PRINTF_LIKE(2, 3);
