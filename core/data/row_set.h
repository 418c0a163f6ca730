/* An ordered set of row numbers. */
#pragma once

#include <sspfw/random.h>
#include <stdint.h>

/* A list of rows, as runs of consecutive ones. Run r starts at positions[r] in the list, with rows[r]. */
struct row_runs {
    uint64_t count;
    uint64_t *positions, *rows;
};

/* Member i is first + i * stride or, if there is a `list` or `runs`, the entry there at that position. */
struct row_set {
    const uint64_t *list;
    const struct row_runs *runs;
    uint64_t first, stride, count;

    /* If not 0, the set is the share `first` of `stride`, which take `turn_rows` positions at a time in their
     * first `turns`, and one at a time after that. */
    uint32_t turn_rows, turns;
};

static inline uint64_t row_runs_at(const struct row_runs *runs, uint64_t position) {
    uint64_t run = 0;
    for (uint64_t left = runs->count; left > 1; left -= left / 2)
        if (runs->positions[run + left / 2] <= position)
            run += left / 2;
    return runs->rows[run] + position - runs->positions[run];
}

static inline uint64_t row_set_at(const struct row_set *rows, uint64_t index) {
    uint64_t position = rows->first + index * rows->stride;
    if (index < (uint64_t)rows->turns * rows->turn_rows) {
        const uint64_t in_turn = (uint32_t)index % rows->turn_rows;
        position = (index - in_turn) * rows->stride + rows->first * rows->turn_rows + in_turn;
    }
    return rows->list ? rows->list[position] : rows->runs ? row_runs_at(rows->runs, position) : position;
}

/* The members at `count` indices. */
static inline void row_set_gather(const struct row_set *rows, const uint32_t *indices, uint64_t count,
                                  uint64_t *members) {
    if (rows->list || rows->runs || rows->turns)
        for (uint64_t i = 0; i < count; i++)
            members[i] = row_set_at(rows, indices[i]);
    else
        for (uint64_t i = 0; i < count; i++)
            members[i] = rows->first + indices[i] * rows->stride;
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
