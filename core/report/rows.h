/* Reading the CSV files of a run folder, a row at a time. They have a header and no quoted fields. */
#ifndef CORE_REPORT_ROWS_H
#define CORE_REPORT_ROWS_H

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
    uint64_t size, offset;      /* of the file, and of the next row */
    uint64_t line;              /* 0 once rows have been skipped */
    uint64_t stride, block_end; /* see rows_sample */
    size_t field_count;         /* fields in a row */
    size_t line_limit;          /* bytes in a line */
    int *field_of_column;       /* of each wanted column, or -1 */
    char **fields;
    char *buffer;
    struct arena arena;
};

/* Refuses a pipe or a device, on which reading could wait for ever, and a folder. `size` may be NULL. */
bool require_regular_file(const char *path, uint64_t *size, struct error *error);

/* `names` ends with NULL, and the first `required` of them must be there. Columns are then known by their
 * position in `names`. Call rows_close whatever the result. */
bool rows_open(struct row_reader *reader, const char *path, const char *const *names, size_t required,
               struct error *error);

/* If the file has over `budget` bytes, reads only that many, in evenly spaced pieces that include both ends.
 * Returns the share that will be read. */
double rows_sample(struct row_reader *reader, uint64_t budget);

/* False at the end or after an error. A last row that was cut short is left out. */
bool rows_next(struct row_reader *reader);

/* Empty if there is no such column. */
const char *rows_text(const struct row_reader *reader, size_t column);

/* NaN if the field is empty. One that is not a number is an error. */
double rows_number(struct row_reader *reader, size_t column);

/* False if there has been an error. */
bool rows_close(struct row_reader *reader);

#endif
