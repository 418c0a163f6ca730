/* An ordered set of row numbers. */
#pragma once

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
