/* The members of a zip archive. Several can be read at once, each as a stream. */
#pragma once

#include "plugins/datasets/common/source.h"
#include "plugins/datasets/common/vocabulary.h"

#include <stdio.h>

struct zip_archive {
    struct source source;
    FILE *copy;              /* of a pipe or a compressed file, since a zip's directory is at its end */
    struct vocabulary names; /* of the members */
};

struct zip_member {
    const struct zip_archive *archive;
    struct archive *reader;
    uint64_t left; /* bytes not yet read */
};

bool zip_open(struct zip_archive *archive, const sspfw_host *host, const char *path);

/* Opens the member whose name has this number in archive->names; the last, if several have it. */
bool zip_open_member(struct zip_member *member, const struct zip_archive *archive, uint32_t name);

/* Reads exactly `count` bytes. With the member's last byte, verifies its checksum. */
bool zip_read(struct zip_member *member, void *into, size_t count);

/* Closing a zeroed or closed archive does nothing. */
void zip_close(struct zip_archive *archive);
