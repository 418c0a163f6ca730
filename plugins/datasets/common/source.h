/* The bytes of a file or a pipe, in order, unpacked if they are gzipped. */
#ifndef DATASETS_COMMON_SOURCE_H
#define DATASETS_COMMON_SOURCE_H

#include "plugins/datasets/common/buffer.h"

#include <zlib.h>

/* Deflate cannot pack bytes any tighter than this. */
#define DEFLATE_BEST_RATIO 1032

struct source {
    const sspfw_host *host;
    const char *path;
    gzFile file;
    int descriptor;
    bool plain;    /* a regular file that is not packed, so `descriptor` can be read at any offset */
    uint64_t size; /* it holds no more bytes than this; exactly so many if it is plain */
};

bool source_open(struct source *source, const sspfw_host *host, const char *path);

/* Reads `wanted` bytes, or fewer at the end. */
bool source_read(struct source *source, void *into, size_t wanted, size_t *got);

/* Reads exactly `wanted` bytes. If they are not there, the error says that the file ends within `what`. */
bool source_read_exactly(struct source *source, void *into, size_t wanted, const char *what);

/* Requires that nothing follows `what`. This is also where a gzip checksum is verified. */
bool source_finish(struct source *source, const char *what);

/* Appends all that is left. */
bool source_read_rest(struct source *source, struct buffer *into);

/* Reads exactly `wanted` bytes of a plain source. Any number of threads may do so at once. */
bool source_read_at(const struct source *source, uint64_t offset, void *into, size_t wanted);

/* Fine on a zeroed source. */
void source_close(struct source *source);

#endif
