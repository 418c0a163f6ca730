/* Rows held as text while a layout is learnt from them and they are encoded. They are in blocks, and within a
 * block column by column, so that a task can take either a block or a column. */
#pragma once

#include "plugins/datasets/common/spill.h"

#include <stdatomic.h>
#include <string.h>

struct row_block {
    const char *path;
    uint64_t first_row; /* among all rows of the store */
    uint32_t rows;
    uint32_t extent;  /* the width without any last columns that are empty in all these rows */
    uint64_t *lines;  /* [rows] */
    uint32_t *starts; /* [width]: where each column starts in `text` */
    char *text;       /* each cell is ended by a zero byte, and 16 bytes may be read from any of its bytes */
};

/* Rows that are to become a block. Start it as {.width = width}. */
struct block_builder {
    uint32_t width, rows;
    struct buffer text;  /* row by row */
    struct buffer sizes; /* uint32_t [rows, width]: the bytes of each cell, with its zero */
    struct buffer lines; /* uint64_t [rows] */
};

/* Start it as {0}, and set the host, and the builder's width. */
struct row_store {
    const sspfw_host *host;
    const char *path; /* of the rows that are being added */
    struct block_builder builder;
    struct buffer memory; /* of `blocks` */
    struct row_block *blocks;
    uint64_t block_count, rows; /* without the rows in the builder */

    /* The blocks' contents are cut from slabs, under the lock. */
    atomic_bool locked;
    struct buffer slab, full_slabs; /* the latter is an array of buffers */
};

/* The blocks from `first` up to `end`. */
struct block_range {
    uint64_t first, end;
};

/* The bytes of text that a block should have: few enough for the cache, but several rows. */
static inline size_t block_bytes(uint32_t width) {
    return (128 << 10) + 16 * (size_t)width;
}

static inline const char *block_column(const struct row_block *block, uint32_t position) {
    return block->text + block->starts[position];
}

/* As strlen, for a cell of a block. Most are shorter than a machine word, and a call would cost more than
 * this does. */
static inline size_t block_cell_length(const char *cell) {
    const uint64_t ones = UINT64_C(0x0101010101010101);
    for (size_t length = 0;; length += sizeof ones) {
        uint64_t word;
        memcpy(&word, cell + length, sizeof word);
        /* The lowest bit of `zeros` is in the first zero byte, since the processor is little-endian. */
        const uint64_t zeros = (word - ones) & ~word & ones << 7;
        if (zeros)
            return length + (size_t)__builtin_ctzll(zeros) / 8;
    }
}

/* Gives a block to a loop over them all. It is not for a task, which works on a range. */
static inline const struct row_block *store_visit(const struct row_store *store, uint64_t index) {
    spill_touch(store->host, block_bytes(store->builder.width));
    return &store->blocks[index];
}

/* Moves a range, which starts as {0}, on to the next blocks for tasks to work on. False at the end. A store
 * in memory is one range. One that is spilled has many, so that all tasks read the same part of the disk. */
bool store_next_range(const struct row_store *store, struct block_range *range);

/* Adds a row whose cells follow one another in memory. `end` is past the zero byte of the last. */
bool builder_add_joined(struct block_builder *builder, const sspfw_host *host, const char *const *cells,
                        const char *end, uint64_t line);

/* Moves the rows to a new block in the store's memory. Several tasks may do so at once. */
bool builder_finish(struct block_builder *builder, const sspfw_host *host, struct row_store *store,
                    struct row_block *block);
void builder_clear(struct block_builder *builder);
void builder_free(struct block_builder *builder);

bool store_add_row(struct row_store *store, const char *const *cells, uint64_t line);

/* Adds a block after the rows so far, with `line_offset` added to its lines. */
bool store_add_block(struct row_store *store, struct row_block *block, uint64_t line_offset);

/* Makes a block of the rows in the builder. */
bool store_flush(struct row_store *store);

void store_free(struct row_store *store);
