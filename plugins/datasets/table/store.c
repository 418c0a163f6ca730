/* Gathering rows, and turning them into blocks of columns. */
#include "plugins/datasets/table/store.h"

#include <sched.h>
#include <string.h>
#include <sys/param.h>

enum {
    CACHE_LINE_BYTES = 64,
    MAX_SLAB_BYTES = 64 << 20,
    SHORT_CELL_BYTES = 16 /* a cell up to this size is copied as one piece of this size */
};

static inline bool start_row(struct block_builder *builder, const sspfw_host *host, uint64_t line,
                             uint32_t **sizes) {
    if (!buffer_reserve(&builder->sizes, host, builder->width * sizeof **sizes) ||
        !buffer_reserve(&builder->lines, host, sizeof line))
        return false;
    ((uint64_t *)builder->lines.start)[builder->rows++] = line;
    builder->lines.used += sizeof line;
    *sizes = (void *)buffer_end(&builder->sizes);
    builder->sizes.used += builder->width * sizeof **sizes;
    return true;
}

bool builder_add_joined(struct block_builder *builder, const sspfw_host *host, const char *const *cells,
                        const char *end, uint64_t line) {
    uint32_t *sizes = NULL;
    if (!start_row(builder, host, line, &sizes))
        return false;
    const uint32_t last = builder->width - 1;
    for (uint32_t position = 0; position < last; position++)
        sizes[position] = (uint32_t)(cells[position + 1] - cells[position]);
    sizes[last] = (uint32_t)(end - cells[last]);
    return buffer_append(&builder->text, host, cells[0], (size_t)(end - cells[0]));
}

/* Each column is followed by SHORT_CELL_BYTES of room, which copy_cells may write to. */
static void place_columns(const struct block_builder *builder, struct row_block *block) {
    const uint32_t *restrict sizes = builder->sizes.start, width = builder->width;
    uint32_t *restrict starts = memset(block->starts, 0, width * sizeof *starts);
    for (uint32_t row = 0; row < block->rows; row++, sizes += width)
        for (uint32_t position = 0; position < width; position++)
            starts[position] += sizes[position];
    for (uint32_t position = 0, start = 0; position < width; position++) {
        const uint32_t bytes = starts[position];
        block->extent = bytes > block->rows ? position + 1 : block->extent;
        starts[position] = start;
        start += bytes + SHORT_CELL_BYTES;
    }
}

/* `ends` starts as a copy of block->starts. */
static void copy_cells(const struct block_builder *builder, const struct row_block *block, uint32_t *ends) {
    const uint32_t *sizes = builder->sizes.start, width = builder->width, rows = block->rows;
    const char *cell = builder->text.start;
    char *text = block->text;
    for (uint32_t row = 0; row < rows; row++)
        for (uint32_t position = 0; position < width; position++) {
            const uint32_t size = *sizes++, end = ends[position];
            if (size <= SHORT_CELL_BYTES)
                memcpy(text + end, cell, SHORT_CELL_BYTES);
            else
                memcpy(text + end, cell, size);
            ends[position] = end + size;
            cell += size;
        }
}

/* Each slab is twice as large as the last, up to a limit. Gives NULL on failure. */
static void *allocate_block(struct row_store *store, const sspfw_host *host, size_t bytes) {
    struct buffer *slab = &store->slab;
    bytes = (bytes + CACHE_LINE_BYTES - 1) / CACHE_LINE_BYTES * CACHE_LINE_BYTES;
    while (atomic_exchange(&store->locked, true))
        sched_yield();
    const size_t slab_bytes = MAX(bytes, MIN(2 * slab->capacity, MAX_SLAB_BYTES));
    if (slab->capacity - slab->used < bytes && buffer_append(&store->full_slabs, host, slab, sizeof *slab)) {
        void *start = spill_allocate(store->host, slab_bytes);
        *slab = (struct buffer){.start = start, .capacity = start ? slab_bytes : 0};
        if (!is_spilling(store->host))
            prefer_huge_pages(slab->start, slab->capacity);
    }
    void *memory = slab->capacity - slab->used < bytes ? NULL : buffer_end(slab);
    slab->used += memory ? bytes : 0;
    atomic_store(&store->locked, false);
    return memory;
}

bool builder_finish(struct block_builder *builder, const sspfw_host *host, struct row_store *store,
                    struct row_block *block) {
    const size_t starts_bytes = builder->width * sizeof *block->starts,
                 text_bytes = builder->text.used + builder->width * (size_t)SHORT_CELL_BYTES;
    if (text_bytes > UINT32_MAX)
        return refuse(host, "a row of the table is larger than the limit of 4 GB");
    if (!buffer_reserve(&builder->text, host, SHORT_CELL_BYTES) ||
        !buffer_reserve(&builder->sizes, host, starts_bytes))
        return false;
    *block = (struct row_block){
        .rows = builder->rows,
        .lines = allocate_block(store, host, builder->lines.used + starts_bytes + text_bytes)};
    if (!block->lines)
        return false;
    block->starts = mempcpy(block->lines, builder->lines.start, builder->lines.used);
    block->text = (char *)block->starts + starts_bytes;
    place_columns(builder, block);
    copy_cells(builder, block, memcpy(buffer_end(&builder->sizes), block->starts, starts_bytes));
    builder_clear(builder);
    return true;
}

void builder_clear(struct block_builder *builder) {
    builder->text.used = builder->sizes.used = builder->lines.used = builder->rows = 0;
}

void builder_free(struct block_builder *builder) {
    buffer_free(&builder->text);
    buffer_free(&builder->sizes);
    buffer_free(&builder->lines);
}

bool store_add_row(struct row_store *store, const char *const *cells, uint64_t line) {
    struct block_builder *builder = &store->builder;
    uint32_t *sizes = NULL;
    if (!start_row(builder, store->host, line, &sizes))
        return false;
    for (uint32_t position = 0; position < builder->width; position++) {
        const size_t size = strlen(cells[position]) + 1;
        sizes[position] = (uint32_t)size;
        if (!buffer_append(&builder->text, store->host, cells[position], size))
            return false;
    }
    return builder->text.used < block_bytes(builder->width) || store_flush(store);
}

static bool append_block(struct row_store *store, struct row_block *block) {
    block->path = store->path;
    block->first_row = store->rows;
    if (!buffer_append(&store->memory, store->host, block, sizeof *block))
        return false;
    store->blocks = store->memory.start;
    store->block_count++;
    store->rows += block->rows;
    spill_touch(store->host, block_bytes(store->builder.width));
    return true;
}

bool store_add_block(struct row_store *store, struct row_block *block, uint64_t line_offset) {
    for (uint32_t row = 0; row < block->rows; row++)
        block->lines[row] += line_offset;
    return store_flush(store) && append_block(store, block);
}

bool store_flush(struct row_store *store) {
    struct row_block block;
    return store->builder.rows == 0 ||
           (builder_finish(&store->builder, store->host, store, &block) && append_block(store, &block));
}

bool store_next_range(const struct row_store *store, struct block_range *range) {
    const uint64_t bytes = block_bytes(store->builder.width);
    const uint64_t blocks =
        is_spilling(store->host) ? howmany(SPILL_RESIDENT_BYTES, bytes) : store->block_count;
    spill_touch(store->host, (range->end - range->first) * bytes);
    *range = (struct block_range){range->end, MIN(range->end + blocks, store->block_count)};
    return range->first < range->end;
}

void store_free(struct row_store *store) {
    for (size_t index = 0; index < store->full_slabs.used / sizeof(struct buffer); index++)
        spill_free(store->host, ((struct buffer *)store->full_slabs.start)[index].start);
    buffer_free(&store->full_slabs);
    spill_free(store->host, store->slab.start);
    builder_free(&store->builder);
    buffer_free(&store->memory);
}
