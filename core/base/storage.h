/* Bytes that are not in this process's memory as they stand: in a file, on another rank, or in another form.
 */
#pragma once

#include "core/base/slice.h"

enum {
    /* The most that is moved at a time where a model's worth of bytes is streamed. */
    STREAM_BYTES = 2 << 20,
    STREAM_FLOATS = STREAM_BYTES / sizeof(float)
};

/* It is the first member of its owner, which the calls cast it to. They return false on failure. */
struct storage {
    bool (*read)(struct storage *storage, uint64_t offset, void *into, uint64_t size);
    bool (*write)(struct storage *storage, uint64_t offset, const void *from, uint64_t size); /* or NULL */

    /* Optional. As slice_pick, from the vector that starts at `offset`. `count` is at most STREAM_FLOATS. */
    bool (*pick)(struct storage *storage, uint64_t offset, const struct slice *slice, uint64_t first,
                 uint64_t count, float *part);
};

struct file_storage {
    struct storage storage;
    int descriptor;
    uint64_t start; /* the place in the file of offset 0 */
};

struct file_storage file_storage(int descriptor, uint64_t start);
