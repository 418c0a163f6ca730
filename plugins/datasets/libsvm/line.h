/* One line of a LIBSVM file: `label:weight qid:N index:value index:value ... # comment`.
 * The weight is optional. An entry may also be libffm's `field:index:value`, whose field is ignored. */
#pragma once

#include "plugins/datasets/common/lines.h"

/* Start it as {0}. */
struct parsed_line {
    bool starts_with_label; /* set by the caller: a first word with a colon is `label:weight`, and not an
                               entry */

    bool is_row; /* false for a blank line or a comment */
    const char *label;
    size_t label_length; /* 0 if there is none */
    bool label_is_number;
    double target;
    bool has_weight; /* the label has a colon after it */
    float weight;    /* 1 without a colon; NaN if what follows that is not a number from 0 to MAX_VALUE */

    uint32_t count;
    uint32_t with_field; /* how many of the entries have a field */
    uint64_t *indices;   /* in the line's order */
    float *values;
    uint64_t highest; /* the highest of the indices */
    bool all_ones;

    /* If parsing fails, these are the word at fault and what is wrong with it. */
    const char *bad_word, *problem;

    struct buffer index_memory, value_memory;
    struct buffer index_table; /* a hash table that finds a repeated index */
};

/* Makes room for the entries of any line of up to `length` bytes. */
bool line_reserve(struct parsed_line *line, const sspfw_host *host, size_t length);

/* Parses up to a CR, an LF or a zero byte, and returns where that is; NULL on failure. LINE_PADDING bytes
 * after it must be readable. */
const char *line_parse(struct parsed_line *line, const char *text);

/* Parses the next line that is a row, or leaves `is_row` false at the end. Reports what is wrong. */
bool line_read_row(struct parsed_line *line, struct line_reader *reader, bool needs_label);

/* Requires that the row's label is a number. */
bool line_check_label(const struct parsed_line *line, const struct line_reader *reader);

/* The kinds of rows that a file has shown so far. It may have only one. */
enum {
    ROWS_WITHOUT_WEIGHT = 1,
    ROWS_WITH_WEIGHT = 2
};

/* Adds the row's kind to *kinds, and tells whether its weight is valid and its kind that of the others. */
static inline bool line_weight_fits(const struct parsed_line *line, uint32_t *kinds) {
    *kinds |= line->has_weight ? ROWS_WITH_WEIGHT : ROWS_WITHOUT_WEIGHT;
    return line->weight >= 0 && *kinds != (ROWS_WITH_WEIGHT | ROWS_WITHOUT_WEIGHT);
}

/* As line_weight_fits, and reports what is wrong. */
bool line_check_weight(const struct parsed_line *line, const struct line_reader *reader, uint32_t *kinds);

void line_free(struct parsed_line *line);
