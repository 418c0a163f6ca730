/* A checkpoint: JSON metadata, and named parts that are strings of bytes. On disk it is a safetensors file
 * whose last tensor is a checksum of all before it.
 *
 * One function both saves and loads an object, with ARCHIVE(checkpoint_part(checkpoint, NAME), field), so
 * that the two directions cannot drift apart. */
#pragma once

#include <jansson.h>

#include "core/store/folder.h"

/* Zero-initialize it, to save into. */
struct checkpoint {
    struct arena arena;
    json_t *metadata;
    json_t *weights_metadata; /* when saving: the main server's, so that the file can be used as weights; or
                                 NULL */
    bool needs_format_2;      /* when saving: it has something that a reader of format 1 would miss */
    json_t *index;            /* from a part's name to its place in `parts` */
    struct archive **parts;
    uint64_t count, capacity;
    bool loading;
    bool damaged; /* loading has asked for something that it lacks */
};

struct archive {
    struct checkpoint *owner;
    const char *name;
    unsigned char *bytes;
    uint64_t size, capacity, position;
};

/* When saving, a part to add to. When loading, that part from its start. */
struct archive *checkpoint_part(struct checkpoint *checkpoint, const char *format, ...) PRINTF_LIKE(2, 3)
    __attribute__((returns_nonnull));

/* Saves or loads `size` bytes. What is not there loads as zeros, and marks the checkpoint as damaged. */
void archive_bytes(struct archive *part, void *bytes, uint64_t size);
#define ARCHIVE(part, field) archive_bytes(part, &(field), sizeof(field))

/* Saves or loads the length of an array that follows. One that is over `limit` loads as 0, and is damage. */
void archive_count(struct archive *part, uint64_t *count, uint64_t limit);

/* Adds each part of `from` to the end of the part of that name. */
void checkpoint_merge(struct checkpoint *into, const struct checkpoint *checkpoint);

/* The bytes of the file. They are in the checkpoint's memory. */
const void *checkpoint_encode(struct checkpoint *checkpoint, uint64_t *size);

/* Makes it ready for loading. `bytes` must last as long as it does. Returns their fault, or NULL. */
const char *checkpoint_decode(struct checkpoint *checkpoint, const void *bytes, uint64_t size);

/* Writes it so that a crash at any moment leaves this checkpoint or the one before, which is kept. */
bool checkpoint_write(struct checkpoint *checkpoint, struct run_folder *folder, struct error *error);

/* Reads the folder's newest undamaged checkpoint. `bytes` and `size` get the file: NULL if the folder has
 * none. If it is the previous one, `newest_fault` gets what is wrong with the newest, if that exists. */
bool checkpoint_read(struct checkpoint *checkpoint, struct run_folder *folder, const void **bytes,
                     uint64_t *size, const char **newest_fault, struct error *error);

/* Gives just the metadata of the newest readable checkpoint in a folder, or NULL. It takes no lock, and does
 * not verify the file. The caller releases it. */
json_t *checkpoint_peek(const char *folder);

void checkpoint_free(struct checkpoint *checkpoint);
