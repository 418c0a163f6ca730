/* Checking the file of a cache, and using it in place. */
#pragma once

#include "plugins/datasets/cache/format.h"
#include "plugins/datasets/common/messages.h"

enum cache_state {
    CACHE_GOOD,
    CACHE_MISSING,
    CACHE_OF_OTHER_VERSION,
    CACHE_STALE,
    CACHE_DAMAGED
};

/* A mapped file. Zero-initialize it. */
struct cache {
    const struct cache_header *header; /* the start of the mapping; NULL if there is none */
    size_t bytes;
};

/* Reads only the header of a file of `bytes` bytes. */
enum cache_state cache_check_header(struct cache_header *header, int descriptor, uint64_t bytes,
                                    uint64_t sources);

/* Reads all that follows a good header, and compares its checksum. */
bool cache_body_is_intact(const struct cache_header *header, int descriptor);

static inline const void *cache_section(const struct cache *cache, uint32_t section) {
    return (const char *)cache->header + cache->header->sections[section].offset;
}

/* Fills in `setup`, and repeats the messages from when the rows were encoded. */
bool cache_describe(const struct cache *cache, const sspfw_host *host, sspfw_dataset_setup *setup);

/* Starts reading a part of the mapping from the disk, and does not wait for it. */
void cache_prefetch(const void *start, uint64_t bytes);

/* Closing a zeroed or closed cache does nothing. */
void cache_close(struct cache *cache);
