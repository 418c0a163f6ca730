/* Text for people: numbers in few digits, and untrusted text escaped for a page or a terminal. */
#pragma once

#include "core/base/arena.h"

#include <stdio.h>

/* The most bytes of an untrusted text that a page shows. */
enum {
    LABEL_BYTES = 100,
    MESSAGE_BYTES = 600,
    CONFIG_BYTES = 24 << 10
};

/* These return NULL for a value that is not finite. text_number keeps four significant digits, or all those
 * before the point. */
const char *text_number(struct arena *arena, double value);
const char *text_count(struct arena *arena, double value);
const char *text_percent(struct arena *arena, double share);

/* A score's name as pages and tables write it: "AUC", "R²". */
const char *text_score(const char *name);

/* A count with its noun: "1 worker", "1,000 workers". */
const char *text_amount(struct arena *arena, double count, const char *noun);

/* "time", "virtual time", or words for a mixture, by how many of the runs were simulated. */
const char *clock_name(size_t virtual_runs, size_t runs);

/* Writes text for an element or a quoted attribute of HTML or SVG, ending it with an ellipsis after about
 * `limit` bytes. Anything that XML forbids, or that is not UTF-8, becomes U+FFFD. */
void markup_text(FILE *stream, const char *text, size_t limit);

/* Writes text with `?` for each control character, and returns the number of characters. With a NULL `stream`
 * it only counts. */
size_t terminal_text(FILE *stream, const char *text);
