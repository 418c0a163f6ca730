/* What the text of one cell can mean. */
#pragma once

#include "plugins/datasets/common/vocabulary.h"

#include <string.h>

enum cell_kind {
    CELL_MISSING,
    CELL_PLACEHOLDER, /* such as `-` or `None`: missing among numbers, but a value among words */
    CELL_WORD,
    CELL_NUMBER,    /* the same number with either decimal mark */
    CELL_POINT,     /* a number only if the decimal mark is a point */
    CELL_COMMA,     /* a number only if the decimal mark is a comma */
    CELL_AMBIGUOUS, /* a different number with each mark, such as 1,234 */
    CELL_KINDS
};

struct cell_reading {
    enum cell_kind kind;
    double with_point, with_comma;
};

/* The words that stand for a missing value. */
struct missing_words {
    bool custom; /* if false, the default words apply, and `words` is empty */
    struct vocabulary words;
};

struct cell_reading cell_read(const char *text, const struct missing_words *missing);

/* Whether a cell of a text column is missing. */
bool cell_is_missing(const char *text, const struct missing_words *missing);

static inline bool is_numeric(enum cell_kind kind) {
    return kind >= CELL_NUMBER;
}

/* The number of cells of each kind in a column. */
struct cell_counts {
    uint64_t by_kind[CELL_KINDS];
};

static inline uint64_t count_numeric(const struct cell_counts *counts) {
    return counts->by_kind[CELL_NUMBER] + counts->by_kind[CELL_POINT] + counts->by_kind[CELL_COMMA] +
           counts->by_kind[CELL_AMBIGUOUS];
}

/* Whether a cell starts with two numbers that have `blanks` spaces or more between them, and is not one
 * number such as `1 234`. */
bool cell_has_spaced_numbers(const char *text, size_t blanks);

/* Gives the form in which a category is compared: programs rewrite `3` as `3.0`, and `true` as `TRUE`.
 * *length is that of the text, and becomes that of the result. */
const char *category_key(const char *text, size_t *length);

/* Gives the bytes of the blank that `text` starts with, no-break spaces included; 0 if there is none. */
size_t blank_length(const char *text);

/* Removes the blanks at both ends of a cell of `size` bytes and a zero byte, and gives its new length. */
static inline size_t cell_trim(char *cell, size_t size) {
    const char *first = cell, *end = cell + size;
    while (blank_length(first))
        first += blank_length(first);
    while (end > first) {
        const char *last = end - 1;
        while (last > first && (*last & 0xc0) == 0x80)
            last--;
        if (!blank_length(last))
            break;
        end = last;
    }
    const size_t length = (size_t)(end - first);
    if (first != cell)
        memmove(cell, first, length);
    cell[length] = '\0';
    return length;
}
