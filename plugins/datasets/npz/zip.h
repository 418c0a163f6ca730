/* Reading the members of a zip archive, stored or deflated, each as a stream. */
#ifndef DATASETS_NPZ_ZIP_H
#define DATASETS_NPZ_ZIP_H

#include "plugins/datasets/common/source.h"

#include <stdio.h>

struct zip_archive {
    struct source source;
    FILE *copy; /* of a pipe or a gzipped file, since the directory is at the end */
    struct buffer directory;
};

struct zip_entry {
    const char *name; /* in the archive's memory, with no zero at its end */
    size_t name_length;
    uint32_t flags, method, checksum;
    uint64_t offset, packed_size, size;
};

struct zip_member {
    const struct source *source;
    struct zip_entry entry;
    uint64_t offset, packed_left, left;
    uint32_t checksum;
    z_stream stream;
    bool inflating;
    struct buffer input;
};

bool zip_open(struct zip_archive *archive, const sspfw_host *host, const char *path);

/* Reads the entry cursor *position in the directory, and moves on. Start at 0, and stop at directory.used. */
bool zip_next_entry(const struct zip_archive *archive, size_t *position, struct zip_entry *entry);

/* Once this succeeds, entry->size is no more than the archive can hold. `member` must not move. */
bool zip_open_member(struct zip_member *member, const struct zip_archive *archive,
                     const struct zip_entry *entry);

/* Reads exactly `count` bytes. With the member's last byte, verifies its checksum. */
bool zip_read(struct zip_member *member, void *into, size_t count);

/* Both are fine on zeroed ones. */
void zip_close_member(struct zip_member *member);
void zip_close(struct zip_archive *archive);

static inline uint64_t little_endian(const uint8_t *bytes, size_t count) {
    uint64_t value = 0;
    while (count-- > 0)
        value = value << 8 | bytes[count];
    return value;
}

#endif
