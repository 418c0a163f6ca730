/* Writing the file of a cache, from start to end. */
#pragma once

#include "plugins/datasets/cache/format.h"
#include "plugins/datasets/common/spill.h"

#include <xxhash.h>

enum {
    CACHE_BLOCK_BYTES = 64 << 10 /* bytes that are written at a time, and shuffled as one block */
};

struct cache_writer {
    struct spill *spill; /* the temporary file into which the rows were loaded */
    int descriptor;
    int error; /* the errno of the first failure, after which nothing is written; or 0 */
    struct cache_header header;
    uint32_t section; /* the one that is being written */
    uint64_t offset;  /* in the file, of the next byte */
    XXH3_state_t *checksum;
    size_t buffered;
    char buffer[CACHE_BLOCK_BYTES];
};

/* `descriptor` is an empty file. Stop the writer whatever the result. */
void cache_writer_start(struct cache_writer *writer, struct spill *spill, int descriptor, uint64_t sources);

/* Appends to a section, which must not be before the last one that was written to. */
void cache_write(struct cache_writer *writer, uint32_t section, const void *bytes, uint64_t count);

/* Once the sections before CACHE_CLASSES are written, this adds the others and the header. */
void cache_writer_finish(struct cache_writer *writer, const sspfw_dataset_setup *setup);

/* Returns the errno of the first failure, or 0. */
int cache_writer_stop(struct cache_writer *writer);
