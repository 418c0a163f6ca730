/* An ordered set of row numbers. */
#pragma once

#include <sspfw/random.h>
#include <stdint.h>

/* Member i is first + i * stride or, if there is a `list`, the entry of the list at that position. */
struct row_set {
    const uint64_t *list;
    uint64_t first, stride, count;
};

static inline uint64_t row_set_at(const struct row_set *rows, uint64_t index) {
    const uint64_t position = rows->first + index * rows->stride;
    return rows->list ? rows->list[position] : position;
}

static inline void rows_shuffle(uint64_t *rows, uint64_t count, uint64_t stream) {
    for (uint64_t i = 1; i < count; i++) {
        const uint64_t other = sspfw_random_below(&stream, i + 1), row = rows[i];
        rows[i] = rows[other];
        rows[other] = row;
    }
}

/* A stable counting sort of the positions 0 to count - 1 by their `keys`, which are below `limit`. Key k gets
 * the `positions` from starts[k] up to starts[k + 1]. `starts` has limit + 1 entries, and must be zeroed. */
static inline void sort_by_key(const uint32_t *keys, uint64_t count, uint64_t limit, uint64_t *positions,
                               uint64_t *starts) {
    for (uint64_t i = 0; i < count; i++)
        starts[keys[i]]++;
    for (uint64_t key = 0; key < limit; key++)
        starts[key + 1] += starts[key];
    for (uint64_t i = count; i-- > 0;)
        positions[--starts[keys[i]]] = i;
}
