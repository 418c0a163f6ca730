/* The input of `predict` or `eval`: files that are read by a known layout, one row at a time. */
#pragma once

#include "plugins/datasets/common/files.h"
#include "plugins/datasets/table/kept.h"

struct table_input {
    const sspfw_input *request;
    struct layout *layout;
    struct file_list files;
    uint64_t opened_files;
    struct table_file file; /* the one that is being read */
    struct encoder encoder;
    struct kept_cells kept;
    bool ended;
};

/* Lists the files, and opens the first. Each file's form is detected, and its columns are found, anew. */
bool input_open(struct table_input *input, struct layout *layout, const sspfw_input *request);

/* Encodes the next row and adds its kept cells, or sets `ended` and reports on the files. If the file times
 * out, it does neither. */
bool input_next(struct table_input *input, union packed_cell *packed);

/* Closing a zeroed or closed input does nothing. */
void input_close(struct table_input *input);
