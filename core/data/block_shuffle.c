/* Filling and shuffling windows, and announcing their rows to the dataset. Checkpoints depend on this order.
 */
#include "core/data/block_shuffle.h"

#include "core/base/minmax.h"

/* Positions in a row set. */
struct span_of_rows {
    uint64_t first, count;
};

struct block_shuffle *block_shuffle_create(struct arena *arena, const struct dataset *dataset,
                                           const struct row_set *rows, uint64_t stretches,
                                           uint64_t block_rows) {
    struct block_shuffle *shuffle = arena_alloc(arena, 1, sizeof *shuffle);
    *shuffle = (struct block_shuffle){
        .dataset = dataset->instance.plugin->as.dataset.prefetch ? dataset : NULL,
        .rows = *rows,
        .stretches = stretches,
        .block_rows = block_rows,
        .last_window = (rows->count / stretches - 1) / block_rows,
        .order = arena_alloc(arena, min_u64(rows->count, stretches * (block_rows + 1)), sizeof(uint32_t)),
        .window = UINT64_MAX};
    return shuffle;
}

/* A block has a second part if it passes the end of its stretch, and goes on at the start. */
static void find_block(const struct block_shuffle *shuffle, uint64_t window, uint64_t stretch,
                       struct span_of_rows parts[2]) {
    const uint64_t start = stretch * shuffle->rows.count / shuffle->stretches,
                   length = (stretch + 1) * shuffle->rows.count / shuffle->stretches - start,
                   passed = window * shuffle->block_rows,
                   count = window < shuffle->last_window ? shuffle->block_rows : length - passed;
    uint64_t stream = sspfw_random_key(shuffle->key, stretch);
    const uint64_t offset = (sspfw_random_below(&stream, length) + passed) % length;
    parts[0] = (struct span_of_rows){start + offset, min_u64(count, length - offset)};
    parts[1] = (struct span_of_rows){start, count - parts[0].count};
}

/* A span is halved for as long as most rows between its ends are not in it. */
static void prefetch_span(const struct block_shuffle *shuffle, struct span_of_rows span) {
    if (span.count == 0)
        return;
    const struct instance *instance = &shuffle->dataset->instance;
    const uint64_t first = row_set_at(&shuffle->rows, span.first),
                   extent = row_set_at(&shuffle->rows, span.first + span.count - 1) - first + 1,
                   half = span.count / 2;
    if (extent <= 2 * span.count) {
        instance->plugin->as.dataset.prefetch(instance->self, first, extent);
        return;
    }
    prefetch_span(shuffle, (struct span_of_rows){span.first, half});
    prefetch_span(shuffle, (struct span_of_rows){span.first + half, span.count - half});
}

static void prefetch_window(const struct block_shuffle *shuffle, uint64_t window) {
    if (!shuffle->dataset || window > shuffle->last_window)
        return;
    for (uint64_t stretch = 0; stretch < shuffle->stretches; stretch++) {
        struct span_of_rows parts[2];
        find_block(shuffle, window, stretch, parts);
        prefetch_span(shuffle, parts[0]);
        prefetch_span(shuffle, parts[1]);
    }
}

/* This is Fisher and Yates's shuffle, built from the front. */
static void fill_window(struct block_shuffle *shuffle) {
    const struct row_set rows = shuffle->rows;
    uint64_t stream = sspfw_random_key(shuffle->key, shuffle->stretches + shuffle->window), filled = 0;
    for (uint64_t stretch = 0; stretch < shuffle->stretches; stretch++) {
        struct span_of_rows parts[2];
        find_block(shuffle, shuffle->window, stretch, parts);
        for (const struct span_of_rows *part = parts; part < parts + 2; part++)
            for (uint64_t i = 0; i < part->count; i++, filled++) {
                const uint64_t other = sspfw_random_below(&stream, filled + 1);
                shuffle->order[filled] = shuffle->order[other];
                shuffle->order[other] = (uint32_t)row_set_at(&rows, part->first + i);
            }
    }
}

/* The disk reads the next window while the worker trains on this one. */
static void move_to_window(struct block_shuffle *shuffle, uint64_t key, uint64_t window) {
    const bool was_prefetched = shuffle->key == key && window > 0 && shuffle->window == window - 1;
    shuffle->key = key;
    shuffle->window = window;
    if (!was_prefetched)
        prefetch_window(shuffle, window);
    prefetch_window(shuffle, window + 1);
    fill_window(shuffle);
}

void block_shuffle_rows(struct block_shuffle *shuffle, uint64_t key, uint64_t first, uint64_t count,
                        uint64_t *indices) {
    const uint64_t window_rows = shuffle->stretches * shuffle->block_rows;
    for (uint64_t position = first, end = first + count; position < end;) {
        const uint64_t window = min_u64(position / window_rows, shuffle->last_window),
                       start = window * window_rows,
                       stop = window < shuffle->last_window ? min_u64(end, start + window_rows) : end;
        if (shuffle->key != key || shuffle->window != window)
            move_to_window(shuffle, key, window);
        for (; position < stop; position++)
            *indices++ = shuffle->order[position - start];
    }
}
