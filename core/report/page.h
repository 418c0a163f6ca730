/* An HTML page or an SVG file that is being written, with its colours, dashes and markers. */
#ifndef CORE_REPORT_PAGE_H
#define CORE_REPORT_PAGE_H

#include "core/base/files.h"

/* Series number N has the CSS class `sN`. Any two differ in at least two of colour, dashes and marker. */
enum {
    SERIES_STYLES = 20,
    SERIES_MARKERS = 6
};

/* Start it as {0}. Write to `stream`. The arena is freed when the page is closed. */
struct page {
    FILE *stream;
    struct arena arena;
    struct output_file file;
};

/* Starts an HTML file with a heading. Call page_close whatever the result. */
bool page_open(struct page *page, const char *path, const char *title, struct error *error);

/* Renames the file into place. If `error` already holds an error, the old file stays instead. */
bool page_close(struct page *page, struct error *error);

/* As page_open and page_close, for an SVG file. It has its own background, so that it can be read on a page
 * of any colour. The drawing area of `width` by `height` pixels is below the title and the subtitle. */
bool svg_open(struct page *page, const char *path, const char *title, const char *subtitle, int width,
              int height, struct error *error);
bool svg_close(struct page *page, struct error *error);

/* Writes one labelled value of a <dl>, or nothing if `value` is NULL. */
void page_tile(struct page *page, const char *title, const char *value);

/* Writes a paragraph of small print, escaping its text. */
void page_note(struct page *page, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
