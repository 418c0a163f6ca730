/* An HTML page or an SVG file that is being written, with its colours, dashes and markers. */
#pragma once

#include "core/base/files.h"

/* Series number N has the CSS class `sN`. Any two differ in at least two of colour, dashes and marker. */
enum {
    SERIES_STYLES = 20,
    SERIES_MARKERS = 6
};

/* Start it with `error` and `holds_lock`. A failure while writing the page is recorded there, and writing
 * goes on until page_close. The arena is freed when the page is closed. */
struct page {
    struct error *error;
    bool holds_lock; /* the writer is the run that has locked the page's folder */
    FILE *stream;
    struct arena arena;
    const char *path;
    char *bytes; /* the page is made in memory, so that an interruption leaves no partial file */
    size_t size;
};

/* Starts an HTML file with a heading. It refuses to replace a file that is neither empty nor an earlier page.
 * Call page_close whatever the result. */
bool page_open(struct page *page, const char *path, const char *title);

/* Writes the file. After any error it returns false, and the old file stays. */
bool page_close(struct page *page);

/* As page_open and page_close, for an SVG file. It has its own background, so that it can be read on a page
 * of any colour. The drawing area of `width` by `height` pixels is below the title and the subtitle. */
bool svg_open(struct page *page, const char *path, const char *title, const char *subtitle, int width,
              int height);
bool svg_close(struct page *page);

/* Writes an element with escaped text, as markup_text does. `tag` may have attributes: "p class=note". */
void page_element(struct page *page, const char *tag, const char *text, size_t limit);

/* Writes one labelled value of a <dl>, or nothing if `value` is NULL. */
void page_tile(struct page *page, const char *title, const char *value);

/* Writes a paragraph of small print, escaping its text. */
void page_note(struct page *page, const char *format, ...) PRINTF_LIKE(2, 3);
