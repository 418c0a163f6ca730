/* A file that weights can be read from: a safetensors file with tensors by name, or a checkpoint. */
#pragma once

#include "core/store/safetensors.h"

/* As safetensors_open. A checkpoint too has the member `sspfw` in its metadata. */
bool weights_file_open(struct safetensors *file, const char *path, struct error *error);

bool weights_file_is_checkpoint(const struct safetensors *file);

/* Parses the member `sspfw` of the metadata, with the schema in it wherever the file has that. NULL if there
 * is none. The caller releases it. */
json_t *weights_file_description(const struct safetensors *file);

/* Ends a message about a checkpoint that has no metadata `sspfw` even after weights_file_open. */
#define UNDESCRIBED_CHECKPOINT                                                                               \
    "is a checkpoint of release 0.1.0, which does not say how its data was read; put its run's "             \
    "model.safetensors beside it, or resume that run to get a newer checkpoint"

void weights_file_warn_if_diverged(const struct safetensors *file);
