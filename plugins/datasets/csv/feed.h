/* A file of further rows, for testing or prediction, read one row at a time. */
#ifndef DATASETS_CSV_FEED_H
#define DATASETS_CSV_FEED_H

#include "plugins/datasets/csv/encoder.h"
#include "plugins/datasets/csv/sheet.h"

struct feed {
    struct sheet table;
    struct encoder coder;
    bool targets; /* whether they are wanted */
    bool ended;

    /* The current row. */
    union packed_cell *inputs;
    float y;
    bool has_target;
};

/* Works out how the file is written, and finds the layout's columns in it. */
bool feed_open(struct feed *rows, const struct layout *form, const char *path, bool targets);

/* Moves to the next row, or sets `ended` and reports on the file. */
bool feed_next(struct feed *rows);

/* Fine on a zeroed feed. */
void feed_close(struct feed *rows);

#endif
