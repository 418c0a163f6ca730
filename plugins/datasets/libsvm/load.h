/* Reading the LIBSVM files of a split into memory, on all cores where a file allows. */
#pragma once

#include "plugins/datasets/common/files.h"
#include "plugins/datasets/common/labels.h"
#include "plugins/datasets/common/spill.h"
#include "plugins/datasets/libsvm/columns.h"

struct sparse_row {
    uint32_t *columns; /* in the instance's memory, and followed by the values if `valued` */
    uint32_t length : 31;
    uint32_t valued : 1; /* if 0, no values are stored, and they are all 1 */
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

/* Tells a spill that a row has been used, with its entries. */
static inline void row_touch(const sspfw_host *host, uint64_t entries) {
    spill_touch(host, 2 * sizeof(struct loaded_row) + entries * (sizeof(uint32_t) + sizeof(float)));
}

/* What the values of a training file are like. */
struct value_range {
    float largest;          /* in magnitude */
    uint64_t largest_index; /* of the feature that has it */
    bool has_zero;
};

/* A range of whole lines, which one thread parses. */
struct file_part {
    uint64_t start, end;   /* in bytes */
    struct buffer rows;    /* struct loaded_row */
    struct buffer weights; /* a float for each row, if the rows have weights */
    uint32_t row_kinds;    /* ROWS_WITH_WEIGHT or ROWS_WITHOUT_WEIGHT */
    uint32_t *space;       /* where the next row's entries go */
    uint32_t longest;      /* the most entries in a row */
    struct labels labels;
    struct value_range range;
    bool parsed;
};

/* One file, or several as if they were joined. */
struct loaded_file {
    const sspfw_host *host;
    const char *path;
    uint32_t hash_bits;
    bool training; /* if true, labels and columns are gathered, and an index that is too large is refused */

    struct file_part *parts; /* in order */
    uint64_t part_count, part_capacity, rows;
    uint32_t longest;   /* the most entries in a row */
    uint32_t row_kinds; /* as in a part */
    struct value_range range;
    struct column_set seen; /* the columns that occur in a training file */
};

/* Fills in the rest of `joined`, once its `host`, `path`, `hash_bits` and `training` are set. Its `path` only
 * names the files in messages. */
bool files_load(struct loaded_file *joined, const struct file_list *files);

/* Frees a part's `rows` and `weights`. */
void part_free_rows(const sspfw_host *host, struct file_part *part);

/* Frees all but the rows' entries, which belong to the instance. */
void file_free(struct loaded_file *file);
