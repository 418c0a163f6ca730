/* The table in a file: its column names, and its rows of data, all of one width. */
#pragma once

#include "plugins/datasets/csv/dialect.h"
#include "plugins/datasets/table/store.h"

struct line_counts {
    /* The lines that are not data, and the line of the first footnote. */
    uint64_t titles, units, comments, repeated_headers, footnotes, first_footnote;

    uint64_t rows;
    uint64_t total_rows; /* how many rows start with a word such as `Total` */
    uint64_t last_total; /* the number of the last such row, from 1 */
};

struct csv_file {
    const sspfw_host *host;
    const char *path;
    struct record_reader reader;
    bool has_header;
    struct record header; /* its cells are empty if the file has no header */
    uint32_t width;
    uint32_t extent;   /* the width less any last columns that have no name, or in the sample no value */
    bool ragged;       /* rows may be short */
    struct record row; /* the current row */
    struct line_counts counts;
};

/* Leaves the reader sampling, before the first row of data. An empty file that the hints allow has a width of
 * 0. */
bool csv_open(struct csv_file *file, const sspfw_host *host, const char *path, struct encoding encoding,
              const struct dialect_hints *hints);

/* Ends the sampling. Moves to the next row, or sets *found to false. */
bool csv_next(struct csv_file *file, bool *found);

/* Adds all rows to the store, as calls of csv_next would. */
bool csv_read_all(struct csv_file *file, struct row_store *store);

/* Whether the last row, alone of all, starts with a word such as `Total`. */
static inline bool csv_ends_in_totals(const struct csv_file *file) {
    return file->counts.total_rows == 1 && file->counts.last_total == file->counts.rows &&
           file->counts.rows > 2;
}

/* These tell the user what was unusual about the file, once it has been read. */
void csv_report_form(const struct csv_file *file);
void csv_report_skipped(const struct csv_file *file);

/* Closing a zeroed or closed file does nothing. */
void csv_close(struct csv_file *file);
