/* The shuffle for rows that are read from a disk. A worker's rows are cut into equal stretches. An epoch goes
 * once round each stretch from a random start, a block at a time. One block of every stretch makes a window,
 * whose rows are shuffled together. So a window has rows from all parts of a file, even if that is sorted. */
#pragma once

#include "core/data/dataset.h"
#include "core/data/row_set.h"

struct block_shuffle {
    const struct dataset *dataset; /* is told which rows come next; may be NULL */
    struct row_set rows;           /* in rising order */
    uint64_t stretches, block_rows;
    uint64_t last_window; /* it has what is left of each stretch, which is at most a block and a row */

    uint32_t *order;      /* the rows of the present window */
    uint64_t key, window; /* the epoch's key and the window that `order` is for */
};

/* `stretches` must not exceed the rows. */
struct block_shuffle *block_shuffle_create(struct arena *arena, const struct dataset *dataset,
                                           const struct row_set *rows, uint64_t stretches,
                                           uint64_t block_rows);

/* Writes `count` rows of the epoch with this key, from the position `first` on. */
void block_shuffle_rows(struct block_shuffle *shuffle, uint64_t key, uint64_t first, uint64_t count,
                        uint64_t *indices);
