/* Opening a weights file or a checkpoint, and what it says of the run that wrote it. */
#include "core/store/weights_file.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/log.h"
#include "core/store/folder.h"

bool weights_file_is_checkpoint(const struct safetensors *file) {
    return json_object_get(file->metadata, "sspfw_checkpoint") != NULL;
}

json_t *weights_file_description(const struct safetensors *file) {
    const char *text = json_string_value(json_object_get(file->metadata, "sspfw"));
    json_t *description = text ? json_loads(text, 0, NULL) : NULL;
    safetensors_fill_schema(file, description);
    return description;
}

/* A checkpoint of release 0.1.0 does not describe its model, but the weights file of its run does. */
bool weights_file_open(struct safetensors *file, const char *path, struct error *error) {
    struct error problem = {0};
    if (!safetensors_open(file, path, &problem)) {
        const char *inside = arena_printf(&file->arena, "%s/%s", path, WEIGHTS_FILE);
        return path_exists(inside) ? refuse(error, "%s is a folder; name its weights, %s", path, inside)
                                   : error_propagate(error, &problem);
    }
    if (!weights_file_is_checkpoint(file) || json_object_get(file->metadata, "sspfw"))
        return true;
    struct safetensors final;
    if (safetensors_open(&final,
                         arena_printf(&file->arena, "%s/%s", path_parent(&file->arena, path), WEIGHTS_FILE),
                         &(struct error){0}))
        json_object_set(json_object_get(file->header, "__metadata__"), "sspfw",
                        json_object_get(final.metadata, "sspfw"));
    safetensors_close(&final);
    return true;
}

/* Weights of release 0.1.0 do not say how their run ended, but the summary beside them does. */
void weights_file_warn_if_diverged(const struct safetensors *file) {
    struct arena scratch = {0};
    json_t *summary = json_load_file(
        arena_printf(&scratch, "%s/%s", path_parent(&scratch, file->path), SUMMARY_FILE), 0, NULL);
    const char *version = json_string_value(json_object_get(file->metadata, "version"));
    const json_t *summary_version = json_object_get(summary, "version");
    const bool describes_file =
        version && summary_version && json_integer_value(summary_version) == strtoll(version, NULL, 10);
    const char *status =
        json_string_value(json_object_get(describes_file ? summary : file->metadata, "status"));
    if (status && strcmp(status, "diverged") == 0)
        log_warning("the run that wrote %s diverged, so its weights are probably worthless; train again "
                    "with a lower `optimizer.lr`, or with scaled features",
                    file->path);
    json_decref(summary);
    arena_free(&scratch);
}
