/* The files of a model's code, other than its plugin. */
#pragma once

#include <jansson.h>

#include "core/base/arena.h"

struct model_source {
    const char *path;
    uint64_t hash;
    const struct model_source *next;
};

bool sources_add(const struct model_source **sources, struct arena *arena, const char *path,
                 struct error *error);

/* Adds the hash of each source to `hashes`, under the file's name. */
void sources_hash(const struct model_source *sources, json_t *hashes);

/* `reference` is a source's absolute path, which `:NAME` may follow. If the file is gone, this looks in
 * `folder`, the two above it and its subfolder of the old folder's name, for one with its name and its hash
 * in `hashes`. Returns the reference to that, or NULL. */
const char *sources_find_moved(struct arena *arena, const char *reference, const json_t *hashes,
                               const char *folder);

/* Warns of each source that has another hash in `hashes`. `since` ends the sentence. */
void sources_warn_if_changed(const struct model_source *sources, const json_t *hashes, const char *since);
