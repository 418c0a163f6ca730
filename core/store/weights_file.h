/* A file that weights can be read from: a safetensors file with tensors by name, or a checkpoint. */
#pragma once

#include "core/store/safetensors.h"

/* As safetensors_open. A checkpoint too has the member `sspfw` in its metadata. */
bool weights_file_open(struct safetensors *file, const char *path, struct error *error);

bool weights_file_is_checkpoint(const struct safetensors *file);
