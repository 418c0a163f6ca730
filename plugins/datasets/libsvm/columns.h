/* The column of each index, and the set of columns that occur in training. */
#pragma once

#include "plugins/datasets/common/buffer.h"
#include "plugins/datasets/common/schema.h"

#include <sspfw/random.h>

#define MAX_FEATURE_BITS 28
#define MAX_FEATURES (UINT32_C(1) << MAX_FEATURE_BITS)

/* An index is its own column, so files that count from 0 and from 1 agree with no guessing. An index that is
 * too large becomes MAX_FEATURES, which is in no set. */
static inline uint32_t column_of(uint64_t index, uint32_t hash_bits) {
    if (hash_bits)
        return (uint32_t)(sspfw_random_bits(&index) >> (64 - hash_bits));
    return index < MAX_FEATURES ? (uint32_t)index : MAX_FEATURES;
}

/* A bit for each column. Start it as {0}. */
struct column_set {
    struct buffer words;
    uint64_t covered; /* it has room for the columns below this, which is a multiple of 64 */
};

/* Where a set keeps a column's bit. A word is left empty after every 64. Otherwise, in data whose fields each
 * have a power of two of columns, the most used words would all compete for one set of the processor's cache.
 */
static inline size_t word_of(uint64_t column) {
    return column / 64 + column / 64 / 64;
}

/* Makes room for the columns below `limit`. */
bool columns_cover(struct column_set *set, const sspfw_host *host, uint64_t limit);

static inline void columns_add(uint64_t *words, uint32_t column) {
    words[word_of(column)] |= UINT64_C(1) << (column % 64);
}

bool columns_merge(struct column_set *set, const sspfw_host *host, const struct column_set *other);
void columns_free(struct column_set *set);

/* Gives one more than the highest column, or 0 if there is none. */
uint32_t columns_limit(const struct column_set *set);

static inline bool columns_has(const uint64_t *words, uint32_t column) {
    return words[word_of(column)] >> (column % 64) & 1;
}

/* Moves the entries whose columns are in the set to the front, and counts them. `values` may be NULL for all
 * ones. Adds the number of other entries that are not zero to *ignored. */
uint32_t columns_filter(const struct column_set *set, uint32_t *columns, float *values, uint32_t count,
                        uint64_t *ignored);

/* These write the set as a JSON string, and restore it for a model with so many features. */
json_t *columns_to_json(const struct column_set *set, const sspfw_host *host);
bool columns_restore(struct column_set *set, const sspfw_host *host, const char *text, uint64_t features);
