/* Hashing a model's files of code, and comparing them with an earlier run's. */
#include "core/model/sources.h"

#include <string.h>

#include "core/base/files.h"
#include "core/base/hash.h"
#include "core/base/log.h"
#include "core/store/json.h"

bool sources_add(const struct model_source **sources, struct arena *arena, const char *path,
                 struct error *error) {
    struct arena scratch = {0};
    size_t size = 0;
    const char *bytes = file_read(&scratch, path, memory_installed(), &size, error);
    struct model_source *source = arena_alloc(arena, 1, sizeof *source);
    *source = (struct model_source){path_absolute(arena, NULL, path), bytes ? hash_bytes(bytes, size, 0) : 0,
                                    *sources};
    *sources = source;
    arena_free(&scratch);
    return bytes != NULL;
}

static const char *file_name(const struct model_source *source) {
    return strrchr(source->path, '/') + 1;
}

/* Files of one name, such as __init__.py, share a hash. It does not depend on their folders, which may move.
 */
static uint64_t hash_of_name(const struct model_source *sources, const char *name) {
    uint64_t hash = 0;
    for (const struct model_source *source = sources; source; source = source->next)
        hash += strcmp(file_name(source), name) == 0 ? source->hash : 0;
    return hash;
}

void sources_hash(const struct model_source *sources, json_t *hashes) {
    for (const struct model_source *source = sources; source; source = source->next)
        json_object_set_new(hashes, file_name(source), json_hash(hash_of_name(sources, file_name(source))));
}

const char *sources_find_moved(struct arena *arena, const char *reference, const json_t *hashes,
                               const char *folder) {
    const char *tail = strrchr(reference, '/'), *colon = strrchr(tail, ':');
    const char *path = colon ? arena_printf(arena, "%.*s", (int)(colon - reference), reference) : reference;
    const char *name = strrchr(path, '/') + 1;
    const char *const places[] = {"", "/..", "/../..", strrchr(path_parent(arena, path), '/'), NULL};
    for (size_t i = 0; places[i] && !path_exists(path) && json_object_get(hashes, name); i++) {
        const struct model_source *found = NULL;
        if (sources_add(&found, arena, arena_printf(arena, "%s%s/%s", folder, places[i], name),
                        &(struct error){0}) &&
            json_hash_is(json_object_get(hashes, name), found->hash))
            return arena_printf(arena, "%s%s", found->path, colon ? colon : "");
    }
    return NULL;
}

void sources_warn_if_changed(const struct model_source *sources, const json_t *hashes, const char *since) {
    struct arena scratch = {0};
    for (const struct model_source *source = sources; source; source = source->next) {
        const json_t *then = json_object_get(hashes, file_name(source));
        if (then && !json_hash_is(then, hash_of_name(sources, file_name(source))))
            log_once(true, arena_printf(&scratch, "%s has changed since %s", source->path, since));
    }
    arena_free(&scratch);
}
