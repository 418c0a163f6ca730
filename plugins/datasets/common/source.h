/* The bytes of a file or a pipe, in order, decompressed if they are in gzip, bzip2, xz or zstd. */
#pragma once

#include "plugins/datasets/common/buffer.h"

#include <archive.h>
#include <zlib.h>

struct source {
    const sspfw_host *host;
    const char *path; /* NULL until the source is open */
    int descriptor;
    bool plain;    /* it is a regular file and not compressed, so source_read_at works */
    uint64_t size; /* in bytes if it is plain, and else UINT64_MAX */

    /* libarchive's reader passes plain and gzipped data on unchanged. It is NULL for a pipe that is not
     * compressed, since it would wait for bytes that the writer may not send yet. */
    struct archive *reader;
    struct buffer block; /* the file's bytes that were last read; `used` counts those not yet passed on */
    uint64_t bytes_read; /* all that have been passed on */
    z_stream stream;     /* `next_in` is the unread part of the reader's last block, even without gzip */
    bool gzipped, within_member, ended;
};

/* The source must not move once it is open. */
bool source_open(struct source *source, const sspfw_host *host, const char *path);

/* Reads `wanted` bytes, or fewer at the end. */
bool source_read(struct source *source, void *into, size_t wanted, size_t *got);

/* As source_read, but from a pipe that is not compressed it gives only what has arrived, and at least a byte
 * unless the source has ended. */
bool source_read_some(struct source *source, void *into, size_t wanted, size_t *got);

/* Whether source_read_some would still be waiting after so many milliseconds, which this waits at most. */
bool source_is_idle(const struct source *source, int timeout_ms);

/* Reads exactly `wanted` bytes. If they are not there, the error says that the file ends within `what`. */
bool source_read_exactly(struct source *source, void *into, size_t wanted, const char *what);

/* Requires that nothing follows `what`. Reading to the end also verifies a compressed file's checksum. */
bool source_finish(struct source *source, const char *what);

/* Reads exactly `wanted` bytes of a plain source. Any number of threads may do so at once. */
bool source_read_at(const struct source *source, uint64_t offset, void *into, size_t wanted);

/* Closing a zeroed or closed source does nothing. */
void source_close(struct source *source);
