/* A checkpoint as a file: safetensors, whose last tensor is a checksum of all before it. */
#pragma once

#include "core/store/checkpoint.h"
#include "core/store/folder.h"

/* The bytes of the file, in `arena`; NULL if some part cannot be read. */
const void *checkpoint_encode(struct checkpoint *checkpoint, struct arena *arena, uint64_t *size);

/* These verify a file, and open it for loading. They return its fault, or NULL. `bytes` must last as long as
 * the checkpoint does; `descriptor` need not. */
const char *checkpoint_decode(struct checkpoint *checkpoint, const void *bytes, uint64_t size);
const char *checkpoint_open_file(struct checkpoint *checkpoint, int descriptor);

/* Writes it so that a crash at any moment leaves this checkpoint or the one before, which is kept. */
bool checkpoint_write(struct checkpoint *checkpoint, struct run_folder *folder, struct error *error);

/* Opens the folder's newest undamaged checkpoint; `loading` stays false if the folder has none. If it is the
 * previous one, `newest_fault` gets what is wrong with the newest, if that exists. */
bool checkpoint_read(struct checkpoint *checkpoint, struct run_folder *folder, const char **newest_fault,
                     struct error *error);

/* Gives just the metadata of the newest readable checkpoint in a folder, or NULL. It takes no lock, and does
 * not verify the file. The caller releases it. */
json_t *checkpoint_peek(const char *folder);
