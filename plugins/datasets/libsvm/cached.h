/* Sparse rows in a cache. Each is a record, and CACHE_OFFSETS has where each starts. */
#pragma once

#include "plugins/datasets/cache/cache.h"
#include "plugins/datasets/libsvm/load.h"

struct cached_row {
    float y, weight;
    uint32_t length;
    uint32_t columns[]; /* and then as many values, unless the record ends here because all are 1 */
};

/* The rows of a split in a mapped cache. */
struct cached_rows {
    const char *records;
    const uint64_t *offsets; /* in bytes; one more than there are rows */
};

static inline struct cached_rows cached_rows_of(const struct cache *cache, uint32_t split) {
    return (struct cached_rows){cache_section(cache, CACHE_ROWS + split),
                                cache_section(cache, CACHE_OFFSETS + split)};
}

static inline const struct cached_row *cached_row_at(const struct cached_rows *rows, uint64_t index) {
    return (const void *)(rows->records + rows->offsets[index]);
}

/* Gives NULL if the row stores no values. */
static inline const float *cached_values_at(const struct cached_rows *rows, uint64_t index) {
    const struct cached_row *row = cached_row_at(rows, index);
    const void *end = row->columns + row->length;
    return end == cached_row_at(rows, index + 1) ? NULL : end;
}

/* Writes the whole cache. The arrays are by split, and `weights` has NULL for rows without any. */
void cached_rows_write(struct cache_writer *writer, struct sparse_row *const rows[2], float *const weights[2],
                       const sspfw_dataset_setup *setup);

void cached_rows_prefetch(const struct cache *cache, uint64_t first, uint64_t count);
