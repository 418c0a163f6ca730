/* A NumPy array in an archive, read a row at a time. */
#ifndef DATASETS_NPZ_ARRAY_H
#define DATASETS_NPZ_ARRAY_H

#include "plugins/datasets/npz/zip.h"

struct array {
    const sspfw_host *host;
    const char *path, *name;
    struct zip_member member;

    char kind; /* NumPy's letter: f, i, u, b, or U or S for text */
    size_t item_size;
    bool big_endian, fortran;
    uint32_t rank;
    uint64_t shape[SSPFW_MAX_RANK + 1]; /* rows first */
    uint64_t items;                     /* in a row */

    uint64_t rows_read;
    struct buffer row;   /* the current one, in C's order */
    struct buffer whole; /* an array in Fortran's order, where every row is spread over all of it */
    struct buffer text;
};

/* Opens NAME.npy, in either letter case. */
bool array_open(struct array *array, const struct zip_archive *archive, const char *name);

static inline bool array_is_text(const struct array *array) {
    return array->kind == 'U' || array->kind == 'S';
}

/* Moves to the next row, of which there must be one. */
bool array_next_row(struct array *array);

double array_number(const struct array *array, uint64_t item);

/* The row's first item as UTF-8, or NULL on failure. */
const char *array_text(struct array *array);

/* Fine on a zeroed array. */
void array_close(struct array *array);

#endif
