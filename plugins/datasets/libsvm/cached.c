/* Writing sparse rows to a cache, and reading them ahead. */
#include "plugins/datasets/libsvm/cached.h"

#include <sys/param.h>

static uint64_t entry_bytes(const struct sparse_row *row) {
    return (uint64_t)row->length * (sizeof(uint32_t) + (row->valued ? sizeof(float) : 0));
}

/* Returns the most entries in a row. Each row may lie among `spread` loaded ones, of either split. */
static uint32_t write_records(struct cache_writer *writer, uint32_t split, const struct sparse_row *rows,
                              const float *weights, uint64_t count, uint64_t spread) {
    uint32_t longest = 0;
    for (uint64_t index = 0; index < count; index++) {
        const struct sparse_row *row = &rows[index];
        const struct cached_row record = {row->y, weights ? weights[index] : 1, row->length};
        cache_write(writer, CACHE_ROWS + split, &record, sizeof record);
        cache_write(writer, CACHE_ROWS + split, row->columns, entry_bytes(row));
        spill_touch(&writer->spill->host, spread * entry_bytes(row));
        longest = MAX(longest, record.length);
    }
    return longest;
}

static void write_offsets(struct cache_writer *writer, uint32_t split, const struct sparse_row *rows,
                          uint64_t count) {
    uint64_t offset = 0;
    cache_write(writer, CACHE_OFFSETS + split, &offset, sizeof offset);
    for (uint64_t index = 0; index < count; index++) {
        offset += sizeof(struct cached_row) + entry_bytes(&rows[index]);
        cache_write(writer, CACHE_OFFSETS + split, &offset, sizeof offset);
        spill_touch(&writer->spill->host, sizeof *rows);
    }
}

void cached_rows_write(struct cache_writer *writer, struct sparse_row *const rows[2], float *const weights[2],
                       const sspfw_dataset_setup *setup) {
    const uint64_t counts[2] = {setup->train_rows, setup->test_rows};
    uint32_t longest[2];
    for (uint32_t split = 0; split < 2; split++)
        longest[split] = write_records(writer, split, rows[split], weights[split], counts[split],
                                       (setup->train_rows + setup->test_rows) / MAX(1, counts[split]));
    for (uint32_t split = 0; split < 2; split++)
        write_offsets(writer, split, rows[split], counts[split]);
    for (uint32_t entry = 0; entry < MAX(longest[SSPFW_TRAIN], longest[SSPFW_TEST]); entry++)
        cache_write(writer, CACHE_ONES, &(float){1}, sizeof(float));
    for (uint64_t index = 0; index < setup->train_rows; index++) {
        cache_write(writer, CACHE_TARGETS, &rows[SSPFW_TRAIN][index].y, sizeof(float));
        spill_touch(&writer->spill->host, sizeof(struct sparse_row));
    }
    cache_writer_finish(writer, setup);
}

/* The offsets are asked for before they are read, or the system would read many of their neighbours too. */
void cached_rows_prefetch(const struct cache *cache, uint64_t first, uint64_t count) {
    const struct cached_rows rows = cached_rows_of(cache, SSPFW_TRAIN);
    cache_prefetch(rows.offsets + first, (count + 1) * sizeof *rows.offsets);
    cache_prefetch(cached_row_at(&rows, first), rows.offsets[first + count] - rows.offsets[first]);
}
