/* A reader for the CSV files of a run folder, which have a header. */
#pragma once

#include "core/base/arena.h"
#include "core/base/error.h"

#include <stdint.h>
#include <stdio.h>

struct row_reader {
    const char *path;
    const char *const *names;
    FILE *file;
    struct error *error;
    bool failed;
    bool has_quotes; /* set it after rows_open if fields may be quoted, and so have commas and line ends */
    uint64_t size, offset;      /* the file's size and the next row's offset, in bytes */
    uint64_t line;              /* the current line's number, or 0 once rows have been skipped */
    uint64_t stride, block_end; /* when sampling: the bytes between blocks, and where this one ends */
    size_t field_count;
    size_t line_limit;    /* the longest line allowed, in bytes */
    int *field_of_column; /* the position in a row of each of `names`, or -1 */
    char **fields;
    char *buffer;
    struct arena arena;
};

/* As file_read, but refuses a pipe or a device, on which reading could wait for ever. */
char *read_regular_file(struct arena *arena, const char *path, size_t *size, struct error *error);

/* `names` ends with NULL, and the first `required` of them must be there. Columns are then known by their
 * position in `names`. Call rows_close whatever the result. */
bool rows_open(struct row_reader *reader, const char *path, const char *const *names, size_t required,
               struct error *error);

/* Limits reading to about `budget` bytes, in evenly spaced blocks that include both ends of the file. Returns
 * the fraction that will be read. */
double rows_sample(struct row_reader *reader, uint64_t budget);

/* Returns false at the end or after an error. A last row that was cut short is left out. */
bool rows_next(struct row_reader *reader);

/* Returns "" if the file has no such column. */
const char *rows_text(const struct row_reader *reader, size_t column);

/* Returns NaN for an empty field. A field that is not a number is an error. */
double rows_number(struct row_reader *reader, size_t column);

/* Records a fault of the current row, with its place. No more rows are then read. Returns false. */
bool rows_refuse(struct row_reader *reader, const char *format, ...) PRINTF_LIKE(2, 3);

/* Returns false if there has been an error. */
bool rows_close(struct row_reader *reader);
