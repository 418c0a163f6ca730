/* A file that is read by a known layout, one row at a time, for prediction. */
#pragma once

#include "plugins/datasets/table/encoder.h"

struct input_file {
    struct table_file file;
    struct encoder encoder;
    bool wants_targets;
    bool ended;
};

/* Works out how the file is written, and finds the layout's columns in it. */
bool input_open(struct input_file *input, struct layout *layout, const char *path, bool targets);

/* Encodes the next row, or sets `ended` and reports on the file. If the file times out, it does neither. */
bool input_next(struct input_file *input, union packed_cell *packed);

/* Closing a zeroed or closed file does nothing. */
void input_close(struct input_file *input);
