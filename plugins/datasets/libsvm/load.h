/* Reading a whole LIBSVM file into memory, on all cores where the file allows. */
#ifndef DATASETS_LIBSVM_LOAD_H
#define DATASETS_LIBSVM_LOAD_H

#include "plugins/datasets/common/labels.h"
#include "plugins/datasets/libsvm/columns.h"

struct sparse_row {
    uint32_t *columns; /* in the instance's memory, and followed by the values if `valued` */
    uint32_t length : 31;
    uint32_t valued : 1; /* if not, they are all 1 */
    float y;
};

static inline float *row_values(const struct sparse_row *row) {
    return (float *)(void *)(row->columns + row->length);
}

/* A row whose class has no number yet. */
struct loaded_row {
    struct sparse_row entries;
    double label;
};

/* A stretch of the file. */
struct file_part {
    uint64_t start, end; /* in bytes */
    struct buffer rows;  /* loaded_row */
    uint32_t *space;     /* for the next row's entries */
    uint32_t longest;
    struct labels labels;
    bool parsed;
};

struct loaded_file {
    const sspfw_host *host;
    const char *path;
    uint32_t hash_bits;
    bool training; /* so gather labels and columns, and refuse an absurd index */

    struct file_part *parts; /* in order */
    uint64_t part_count, rows;
    uint32_t longest; /* row */
    struct column_set seen;
};

/* Fills in the rest of a `file` whose first four fields are set. */
bool file_load(struct loaded_file *file);

/* The rows' entries stay. */
void file_free(struct loaded_file *file);

#endif
