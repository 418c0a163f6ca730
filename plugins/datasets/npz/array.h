/* A NumPy array in an archive, read a row at a time. */
#pragma once

#include "plugins/datasets/npz/zip.h"

struct array {
    const sspfw_host *host;
    const char *path, *name;
    struct zip_member member;

    char kind; /* NumPy's letter: f, i, u, b, or U or S for text */
    size_t item_size;
    bool big_endian, fortran;
    uint32_t rank;
    uint64_t shape[SSPFW_MAX_RANK + 1]; /* the first size is the number of rows */
    uint64_t items;                     /* the number of values in a row */

    uint64_t rows_read;
    struct buffer row;   /* the current row, in C's order */
    struct buffer whole; /* all the values if they are in Fortran's order, where no row is contiguous */
    struct buffer text;  /* the header, and later the result of array_text */
};

/* Finds NAME.npy, in either letter case. Gives its number in archive->names, or NO_WORD. */
uint32_t array_find(const struct zip_archive *archive, const char *name);

/* `name` must outlive the array. */
bool array_open(struct array *array, const struct zip_archive *archive, const char *name);

static inline bool array_is_text(const struct array *array) {
    return array->kind == 'U' || array->kind == 'S';
}

/* Moves to the next row, of which there must be one. */
bool array_next_row(struct array *array);

double array_number(const struct array *array, uint64_t item);

/* Gives the row's first item as UTF-8, or NULL on failure. */
const char *array_text(struct array *array);

/* Closing a zeroed or closed array does nothing. */
void array_close(struct array *array);
