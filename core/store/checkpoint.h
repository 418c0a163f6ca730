/* A checkpoint: some facts, and named parts that are strings of bytes. On disk it is a safetensors file whose
 * last tensor is a checksum of all before it.
 *
 * One function serves for both saving and loading a thing, so the two cannot drift apart:
 *
 *     archive *part = checkpoint_part(state, "server");
 *     ARCHIVE(part, hub->steps);
 */
#ifndef CORE_STORE_CHECKPOINT_H
#define CORE_STORE_CHECKPOINT_H

#include "core/store/folder.h"

#include <jansson.h>

/* Start it as {0}, to save into. */
struct checkpoint {
    struct arena arena;
    json_t *facts;
    json_t *index; /* from a part's name to its place in `parts` */
    struct archive **parts;
    uint64_t count, capacity;
    bool loading;
    bool damaged; /* something was asked of it that it lacks */
};

struct archive {
    struct checkpoint *owner;
    const char *name;
    unsigned char *bytes;
    uint64_t size, capacity, position;
};

/* When saving, a part to add to. When loading, that part from its start. */
struct archive *checkpoint_part(struct checkpoint *state, const char *format, ...) PRINTF_LIKE(2, 3)
    __attribute__((returns_nonnull));

/* Saves or loads `size` bytes. What is not there loads as zeros, and marks the checkpoint as damaged. */
void archive_bytes(struct archive *part, void *bytes, uint64_t size);
#define ARCHIVE(part, field) archive_bytes(part, &(field), sizeof(field))

/* Saves or loads the length of an array that follows. One that is over `limit` loads as 0, and is damage. */
void archive_count(struct archive *part, uint64_t *count, uint64_t limit);

/* Adds each part of `from` to the end of the part of that name. */
void checkpoint_merge(struct checkpoint *into, const struct checkpoint *from);

/* The bytes of the file. They are in the checkpoint's memory. */
const void *checkpoint_encode(struct checkpoint *state, uint64_t *size);

/* Makes it ready for loading. `bytes` must last as long as it does. Returns what is wrong with them, or NULL.
 */
const char *checkpoint_decode(struct checkpoint *state, const void *bytes, uint64_t size);

/* Writes it so that a crash at any moment leaves this checkpoint or the one before, which is kept. */
bool checkpoint_write(struct checkpoint *state, struct run_folder *folder, struct error *error);

/* Reads the folder's newest sound checkpoint. `bytes` and `size` get the file: NULL if the folder has none.
 */
bool checkpoint_read(struct checkpoint *state, struct run_folder *folder, const void **bytes, uint64_t *size,
                     struct error *error);

void checkpoint_free(struct checkpoint *state);

#endif
