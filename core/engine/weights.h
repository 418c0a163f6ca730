/* A model's values: drawn at random, read from a safetensors file, and written to one. */
#ifndef CORE_ENGINE_WEIGHTS_H
#define CORE_ENGINE_WEIGHTS_H

#include "core/engine/model.h"
#include "core/store/safetensors.h"

/* `values` must hold zeros. */
bool weights_draw(const model *net, uint64_t seed, const parameters *values, failure *error);

/* The file must have exactly the model's tensors, in their shapes, and all finite. */
bool weights_load(const layout *plan, const safetensors *file, const parameters *values, failure *error);

bool weights_save(const layout *plan, const parameters *values, json_t *metadata, const char *path,
                  failure *error);

#endif
