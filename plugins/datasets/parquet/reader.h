/* The columns of a Parquet file, and its rows as text. */
#pragma once

#include "plugins/datasets/common/messages.h"

struct parquet_column {
    const char *name;
    bool nested;             /* a list, a struct or a map */
    const char *date_format; /* of its cells if they are dates or timestamps, and else NULL */
    bool wanted;             /* set by the caller; the cells of other columns are not read, and are empty */
};

struct parquet_reader;

/* Sets *reader, which must be closed whatever the result. The columns last until then. */
bool parquet_open(struct parquet_reader **reader, const sspfw_host *host, const char *path,
                  struct parquet_column **columns, uint32_t *width);

/* Starts on the rows, once the wanted columns are chosen. */
bool parquet_start(struct parquet_reader *reader);

/* Moves to the next row, or sets *found to false. */
bool parquet_next(struct parquet_reader *reader, bool *found);

/* Gives a cell of the current row, and its size in bytes: 0 for a null. No zero byte ends it. */
const char *parquet_cell(const struct parquet_reader *reader, uint32_t position, size_t *size);

/* `reader` may be NULL. */
void parquet_close(struct parquet_reader *reader);
