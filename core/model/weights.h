/* A model's values: drawn at random, read from a safetensors file, and written to one. */
#pragma once

#include "core/base/files.h"
#include "core/model/elements.h"
#include "core/model/model.h"
#include "core/store/safetensors.h"

/* What is being filled: a slice of a model's values, which must start as zeros. */
struct weights_target {
    const struct layout *layout;
    struct slice slice;
    struct parameters values;
    uint64_t hash; /* of what the whole values follow from, so it is the same for every slice */
};

/* A model with `initialize` needs the whole of the values. */
bool weights_draw(struct weights_target *target, const struct model *model, uint64_t seed,
                  struct error *error);

/* The file must have exactly the model's tensors, in their shapes, and all finite. Their names may have the
 * prefixes that PyTorch's wrappers add. From a checkpoint it takes the weights of `server` if that has them,
 * and else those of its main server. `server` may be NULL.
 *
 * Tensors that match a pattern in `skip`, which may be NULL, keep their values, whatever the file has. The
 * pattern may have the file's prefix. */
bool weights_load(struct weights_target *target, const struct safetensors *file, const char *server,
                  const sspfw_value *skip, struct error *error);

/* As weights_load, from a file that is no checkpoint. Tensor i is not read if left_out[i]. */
bool weights_load_except(const struct layout *layout, const struct safetensors *file, const bool *left_out,
                         const struct parameters *values, struct error *error);

/* `long_schema` is NULL, or the text of SCHEMA_TENSOR. */
bool weights_save(const struct layout *layout, const struct values_reader *reader, json_t *metadata,
                  const char *long_schema, struct file_location location, struct error *error);
