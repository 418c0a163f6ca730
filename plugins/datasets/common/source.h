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

    struct archive *reader; /* libarchive's; it passes plain and gzipped data on unchanged */
    struct buffer block;    /* the file's bytes that the reader was last given */
    uint64_t bytes_read;    /* all that it has been given */
    z_stream stream;        /* `next_in` is the unread part of the reader's last block, even without gzip */
    bool gzipped, within_member, ended;
};

/* The source must not move once it is open. */
bool source_open(struct source *source, const sspfw_host *host, const char *path);

/* Reads `wanted` bytes, or fewer at the end. */
bool source_read(struct source *source, void *into, size_t wanted, size_t *got);

/* Reads exactly `wanted` bytes. If they are not there, the error says that the file ends within `what`. */
bool source_read_exactly(struct source *source, void *into, size_t wanted, const char *what);

/* Requires that nothing follows `what`. Reading to the end also verifies a compressed file's checksum. */
bool source_finish(struct source *source, const char *what);

/* Reads exactly `wanted` bytes of a plain source. Any number of threads may do so at once. */
bool source_read_at(const struct source *source, uint64_t offset, void *into, size_t wanted);

/* Closing a zeroed or closed source does nothing. */
void source_close(struct source *source);
