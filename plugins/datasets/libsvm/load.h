/* Reading a whole LIBSVM file into memory, on all cores where the file allows. */
#ifndef DATASETS_LIBSVM_LOAD_H
#define DATASETS_LIBSVM_LOAD_H

#include "plugins/datasets/common/labels.h"
#include "plugins/datasets/libsvm/columns.h"

typedef struct {
    uint32_t *columns; /* in the instance's memory, and followed by the values if `valued` */
    uint32_t length : 31;
    uint32_t valued : 1; /* if not, they are all 1 */
    float y;
} sparse_row;

static inline float *row_values(const sparse_row *row) {
    return (float *)(void *)(row->columns + row->length);
}

/* A row whose class has no number yet. */
typedef struct {
    sparse_row entries;
    double label;
} loaded_row;

/* A stretch of the file. */
typedef struct {
    uint64_t start, end; /* in bytes */
    buffer rows;         /* loaded_row */
    uint32_t *space;     /* for the next row's entries */
    uint32_t longest;
    labels targets;
    bool parsed;
} file_part;

typedef struct {
    const sspfw_host *host;
    const char *path;
    uint32_t hash_bits;
    bool training; /* so gather labels and columns, and refuse an absurd index */

    file_part *parts; /* in order */
    uint64_t part_count, rows;
    uint32_t longest; /* row */
    column_set seen;
} loaded_file;

/* Fills in the rest of a `file` whose first four fields are set. */
bool file_load(loaded_file *file);

/* The rows' entries stay. */
void file_free(loaded_file *file);

#endif
