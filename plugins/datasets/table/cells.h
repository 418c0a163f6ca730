/* What the text of one cell can mean. */
#pragma once

#include "plugins/datasets/common/number.h"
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

/* The slow paths of the functions below. */
struct cell_reading cell_read_any(const char *text, const struct missing_words *missing);
bool cell_is_missing_word(const char *text, const struct missing_words *missing);
const char *category_key_of_any(const char *text, size_t *length);

/* Reads a cell that is only digits, with any minus sign and decimal point. False for any other. */
__attribute__((always_inline)) static inline bool cell_read_plain(const char *text,
                                                                  struct cell_reading *cell) {
    const char *start = text + (*text == '-');
    uint64_t mantissa = 0;
    const char *point = scan_digits(start, &mantissa);
    const char *end = *point == '.' ? scan_digits(point + 1, &mantissa) : point;
    if (*end || point == start || end - start >= DIGITS_IN_64_BITS)
        return false;
    const double digits = start == text ? (double)(int64_t)mantissa : -(double)(int64_t)mantissa;
    *cell = (struct cell_reading){CELL_NUMBER, digits, digits};
    if (end == point)
        return true;
    const bool may_be_thousands = end - point == 4 && point - start <= 3 && *start != '0';
    cell->kind = may_be_thousands ? CELL_AMBIGUOUS : CELL_POINT;
    cell->with_point = digits / powers_of_ten[end - point - 1];
    return true;
}

/* Whether the first byte shows a cell to be a word: no number, infinity or default word for a missing value
 * starts with it. */
static inline bool starts_word(const char *text) {
    const char letter = (char)(*text | ' ');
    return letter >= 'a' && letter <= 'z' && letter != 'i' && letter != 'n';
}

/* Whether a cell of a text column is missing. */
static inline bool cell_is_missing(const char *text, const struct missing_words *missing) {
    return (missing->custom || !(is_digit(*text) || starts_word(text))) &&
           cell_is_missing_word(text, missing);
}

__attribute__((always_inline)) static inline struct cell_reading
cell_read(const char *text, const struct missing_words *missing) {
    struct cell_reading cell = {.kind = CELL_WORD};
    if (missing->custom && cell_is_missing_word(text, missing))
        return (struct cell_reading){.kind = CELL_MISSING};
    return starts_word(text) || cell_read_plain(text, &cell) ? cell : cell_read_any(text, missing);
}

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
 * *length is that of the text, and becomes that of the result, which is padded for a word_group if the text
 * is. */
static inline const char *category_key(const char *text, size_t *length) {
    const char first = (char)(*text | ' ');
    const bool may_differ = first == 't' || first == 'f' || (*length > 2 && text[*length - 2] < '0');
    return may_differ ? category_key_of_any(text, length) : text;
}

/* Adds a cell of a row_block to a group as its category, which for a missing one is "". */
static inline void group_add_cell(struct word_group *group, const char *text, size_t length, bool missing) {
    static const char empty[SHORT_WORD_BYTES] = "";
    group->words[group->count] = missing ? empty : category_key(text, &length);
    group->lengths[group->count++] = missing ? 0 : length;
}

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
