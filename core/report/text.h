/* Text for people: numbers in few digits, and foreign text made harmless in a page or on a terminal. */
#ifndef CORE_REPORT_TEXT_H
#define CORE_REPORT_TEXT_H

#include "core/base/arena.h"

#include <stdio.h>

/* How much of a foreign text a page shows. */
enum {
    LABEL_BYTES = 100,
    MESSAGE_BYTES = 600,
    CONFIG_BYTES = 24 << 10
};

/* All are NULL if the value is not finite. A number has four significant digits, or all before the point. */
const char *text_number(struct arena *arena, double value);
const char *text_count(struct arena *arena, double value);
const char *text_percent(struct arena *arena, double share);

/* "1 worker", "1,000 workers". */
const char *text_amount(struct arena *arena, double count, const char *noun);

/* Writes text for an element or a quoted attribute of HTML or SVG, ending it with an ellipsis after about
 * `limit` bytes. Anything that XML forbids, or that is not UTF-8, becomes U+FFFD. */
void markup_text(FILE *stream, const char *text, size_t limit);

/* Writes <tag>text</tag>. */
void markup_element(FILE *stream, const char *tag, const char *text, size_t limit);

/* Writes one line's worth of text, with `?` for control characters. `stream` may be NULL. Returns the number
 * of characters. */
size_t terminal_text(FILE *stream, const char *text);

#endif
