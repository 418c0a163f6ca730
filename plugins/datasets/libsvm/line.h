/* One line of a LIBSVM file: `label qid:N index:value index:value ... # comment`.
 * An entry may also be libffm's `field:index:value`, whose field is ignored. */
#pragma once

#include "plugins/datasets/common/lines.h"

/* Start it as {0}. */
struct parsed_line {
    bool is_row; /* false for a blank line or a comment */
    const char *label;
    size_t label_length; /* 0 if there is none */
    bool label_is_number;
    double target;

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

void line_free(struct parsed_line *line);
