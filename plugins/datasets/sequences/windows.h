/* What `text` and `tokens` share: a row is a window on a stream of tokens, and its targets are one token
 * later. */
#pragma once

#include "plugins/datasets/common/files.h"
#include "plugins/datasets/common/source.h"

enum {
    MAX_VOCABULARY = 1 << 24,
    MAX_CONTEXT = 1 << 24
};

/* clang-format off */
#define WINDOW_OPTIONS \
    {.name = "train", .type = SSPFW_PATH, .flags = SSPFW_REQUIRED | SSPFW_MAY_BE_LIST, \
     .help = "what to train on: a file, a shell pattern or a folder"}, \
    {.name = "test", .type = SSPFW_PATH, .flags = SSPFW_MAY_BE_LIST, \
     .help = "what to test on: a file, a shell pattern or a folder"}, \
    {.name = "test_fraction", .type = SSPFW_NUMBER, .flags = SSPFW_BELOW_MAX, .fallback = "0", .min = 0, \
     .max = 1, .help = "share of `train` to hold out for testing, taken from its end"}, \
    {.name = "context", .type = SSPFW_INT, .flags = SSPFW_REQUIRED, .min = 1, .max = MAX_CONTEXT, \
     .help = "tokens in a row"}, \
    {.name = "stride", .type = SSPFW_INT, .min = 1, .max = SSPFW_UNLIMITED, \
     .help = "tokens from the start of one training row to the next; `context` if left out"}
/* clang-format on */

/* Tokens that lie together in memory. They are the numbers `start` to `end` - 1 of their stream's parts. */
struct token_part {
    const char *path;
    const void *tokens; /* unsigned and little-endian */
    uint64_t start, end;
};

/* The tokens of one split: `count` of those in its parts, from number `first` on. */
struct token_stream {
    const char *path; /* names all its files in messages */
    const struct token_part *parts;
    uint64_t part_count;
    uint64_t first, count;
};

/* It must be the first member of the instance, so that windows_read and windows_next can be its callbacks. */
struct windows {
    const sspfw_host *host;
    const char *unit;     /* what messages call a token */
    uint32_t token_bytes; /* 1, 2 or 4 */
    uint64_t vocabulary;
    struct token_stream streams[2]; /* by split; a file of new rows is the test split */
    uint64_t context, stride;
    uint64_t next_row, input_rows; /* in a file of new rows */
};

/* Appends the rest of a source to a buffer. */
bool read_whole(struct source *source, struct buffer *bytes);

/* Once the fields up to `streams` are set, applies `test_fraction`, and describes the rows. */
bool windows_describe(struct windows *windows, sspfw_dataset_setup *setup);

/* The same for a file of new rows. */
bool windows_open(struct windows *windows, const sspfw_input *input);

int32_t windows_read(const void *instance, uint32_t split, const uint64_t *indices, sspfw_batch *batch);
int32_t windows_next(void *instance, sspfw_batch *batch);
