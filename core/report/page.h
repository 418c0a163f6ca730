/* A page being written, and its looks: the frame of the document, its colours, dashes and markers. */
#ifndef CORE_REPORT_PAGE_H
#define CORE_REPORT_PAGE_H

#include "core/base/files.h"

/* Series i has the class `si`. It differs from every other in at least two of colour, dashes and marker. */
enum {
    SERIES_STYLES = 20,
    SERIES_MARKERS = 6
};

/* Start it as {0}. Write to `stream`; `memory` lasts until the page is closed. */
struct page {
    FILE *stream;
    struct arena arena;
    struct output_file file;
};

/* Starts an HTML file with a heading. Call page_close whatever the result. */
bool page_open(struct page *page, const char *path, const char *title, struct error *error);

/* Puts the file in place, unless `error` already holds one: then the old file stays. */
bool page_close(struct page *page, struct error *error);

/* The same for a stand-alone SVG file. It has its own background, and so can be read on a page of any colour.
 * The drawing area of `width` by `height` pixels stands below the two lines of heading. */
bool svg_open(struct page *page, const char *path, const char *title, const char *subtitle, int width,
              int height, struct error *error);
bool svg_close(struct page *page, struct error *error);

/* A tile of a <dl>, or nothing if `value` is NULL. */
void page_tile(struct page *page, const char *title, const char *value);

/* A paragraph of small print, which is escaped. */
void page_note(struct page *page, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
