/* Opening a checkpoint in place of a weights file. */
#include "core/store/weights_file.h"

#include "core/store/folder.h"

bool weights_file_is_checkpoint(const struct safetensors *file) {
    return json_object_get(file->metadata, "sspfw_checkpoint") != NULL;
}

/* A checkpoint of release 0.1.0 does not describe its model, but the weights file of its run does. */
bool weights_file_open(struct safetensors *file, const char *path, struct error *error) {
    if (!safetensors_open(file, path, error))
        return false;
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
