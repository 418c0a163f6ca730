/* A table that is filled in once, and written as HTML, as aligned text or as CSV. */
#pragma once

#include "core/base/arena.h"

#include <stdio.h>

struct table_cell {
    const char *title;
    const char *text; /* NULL if there is no value */
    const char *link; /* used only in HTML, where it is written unescaped */
    bool is_number;
};

/* Start it as {.arena = arena}. Every row has the same columns in the same order. Texts are not copied. */
struct table {
    struct arena *arena;
    struct table_cell *cells;
    uint64_t count, capacity;
    size_t columns, rows;
};

/* These add a cell to the current row. The cell that table_text returns is valid until the next is added. */
struct table_cell *table_text(struct table *table, const char *title, const char *text);
void table_number(struct table *table, const char *title, const char *text);
void table_end_row(struct table *table);

/* These two leave out a column that has no values. */
void table_write_html(FILE *stream, const struct table *table);
void table_write_text(FILE *stream, const struct table *table);

/* Text that a spreadsheet would run as a formula gets an apostrophe in front. */
void table_write_csv(FILE *stream, const struct table *table);
