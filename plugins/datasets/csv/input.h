/* A file that is read by a known layout, one row at a time, for testing or prediction. */
#pragma once

#include "plugins/datasets/csv/encoder.h"
#include "plugins/datasets/csv/table.h"

struct input_file {
    struct table table;
    struct encoder encoder;
    bool wants_targets;
    bool ended;

    /* The current row. */
    union packed_cell *inputs;
    float y;
    bool has_target;
};

/* Works out how the file is written, and finds the layout's columns in it. */
bool input_open(struct input_file *input, struct layout *layout, const char *path, bool targets);

/* Moves to the next row, or sets `ended` and reports on the file. If the line reader times out, it does
 * neither. */
bool input_next(struct input_file *input);

/* Closing a zeroed or closed file does nothing. */
void input_close(struct input_file *input);
