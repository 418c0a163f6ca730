/* A table that is filled in once, and written as HTML, as aligned text or as CSV. */
#ifndef CORE_REPORT_TABLE_H
#define CORE_REPORT_TABLE_H

#include "core/base/arena.h"

#include <stdio.h>

typedef struct {
    const char *title;
    const char *text; /* NULL if there is no value */
    const char *link; /* in HTML only; it must be safe as an address */
    bool is_number;
} table_cell;

/* Start it as {.memory = memory}. Every row has the same columns in the same order. Texts are not copied. */
typedef struct {
    arena *memory;
    table_cell *cells;
    uint64_t count, capacity;
    size_t columns, rows;
} table;

/* Both add a cell to the present row. What table_text returns is good until the next is added. */
table_cell *table_text(table *grid, const char *title, const char *text);
void table_number(table *grid, const char *title, const char *text);
void table_end_row(table *grid);

/* These two leave out a column that has no values. */
void table_write_html(FILE *stream, const table *grid);
void table_write_text(FILE *stream, const table *grid);

/* Text that a spreadsheet would run as a formula gets an apostrophe in front. */
void table_write_csv(FILE *stream, const table *grid);

#endif
