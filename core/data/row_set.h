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
