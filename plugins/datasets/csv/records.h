/* Lines cut into cells. The first lines are kept as a sample, which can be read more than once. */
#pragma once

#include "plugins/datasets/table/layout.h"

#define BACKSLASH_ADVICE                                                                                     \
    "a backslash does not escape a quote or a delimiter; write `\"\"` in place of `\\\"`, and put a cell "   \
    "that holds the delimiter in quotes"

/* A row that is not blank. Start it as {0}. */
struct record {
    struct buffer text;     /* the cells, trimmed and unquoted, each ended by a zero byte */
    struct buffer pointers; /* the memory of `cells` */
    const char **cells;
    uint32_t width;
    uint32_t filled; /* the number of cells that are not empty */
    uint32_t extent; /* the width without any empty cells at the end */
    uint64_t line;   /* the line on which the row starts */
    bool escaped;    /* a backslash stands before a quote or the delimiter, as if to escape it */
    bool misquoted;  /* a cell goes on after its closing quote, and was taken literally */
};

/* A position between two lines. */
struct text_position {
    size_t offset; /* in the sample */
    uint64_t line; /* the number of the line before it */
};

struct record_reader {
    struct line_reader lines;
    struct buffer sample; /* lines, each ended by a zero byte */
    struct text_position position;
    char delimiter;      /* a space stands for any run of blanks */
    bool sampling;       /* stop at the end of the sample, and do not fail on a malformed record */
    bool too_wide;       /* a record had more than MAX_COLUMNS cells */
    uint64_t empty_rows; /* skipped rows that had delimiters but no values */
};

enum record_status {
    RECORD_READ,
    RECORD_MALFORMED, /* only when sampling */
    RECORD_END,
    RECORD_FAILED
};

/* Opens a file for sampling. If `streaming`, the sample of a pipe ends soon after its first line. */
bool records_open(struct record_reader *reader, const sspfw_host *host, const char *path,
                  struct encoding encoding, bool streaming);

static inline bool records_in_sample(const struct record_reader *reader) {
    return reader->position.offset < reader->sample.used;
}

/* Moves past a line of the sample, and returns it, or NULL at the sample's end. */
const char *records_skip_line(struct record_reader *reader);

enum record_status records_next(struct record_reader *reader, struct record *row);

/* Adds empty cells up to `width`. */
bool record_pad(struct record *row, const sspfw_host *host, uint32_t width);

void record_free(struct record *row);
void records_close(struct record_reader *reader);
