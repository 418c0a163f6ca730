/* Where a model's tensors lie in its two flat vectors, the weights and the buffers. */
#ifndef CORE_ENGINE_LAYOUT_H
#define CORE_ENGINE_LAYOUT_H

#include "core/base/arena.h"

#include <sspfw/model.h>

struct tensor {
    sspfw_tensor declared; /* with the view filled in */
    uint64_t count;        /* of elements in a file */
    uint64_t offset;
    uint64_t extent; /* floats in memory, gaps included */
};

struct layer {
    const char *name;
    uint32_t rank;
    uint64_t shape[SSPFW_MAX_RANK];
    uint64_t parameters;
};

/* Start it as {0}. */
struct layout {
    struct tensor *tensors;
    struct layer *layers;
    uint64_t tensor_count, tensor_capacity, layer_count, layer_capacity;
    uint64_t weights, buffers; /* floats in each vector */
    uint64_t parameters;       /* trained elements, without gaps */
    bool has_sparse;
    uint64_t hash; /* of all that must agree between instances */
};

/* Returns what is wrong with the tensor, or NULL. */
const char *layout_add_tensor(struct layout *plan, struct arena *arena, const sspfw_tensor *declared);

void layout_add_layer(struct layout *plan, struct arena *arena, const char *name, uint32_t rank,
                      const uint64_t *shape);

/* Zeroes the sparse tensors' part of a whole gradient, which a model only adds to. */
void layout_clear_sparse(const struct layout *plan, float *gradient);

/* A model's two vectors. */
struct parameters {
    float *weights, *buffers;
};

bool parameters_allocate(struct parameters *values, struct arena *arena, const struct layout *plan,
                         struct error *error);
void parameters_copy(const struct parameters *to, const struct parameters *from, const struct layout *plan);
bool parameters_finite(const struct parameters *values, const struct layout *plan);
uint64_t parameters_hash(const struct parameters *values, const struct layout *plan);

/* Between a tensor's place in `values` and its `count` elements in a file's order. */
void tensor_scatter(const struct tensor *which, const float *elements, const struct parameters *values);
void tensor_gather(const struct tensor *which, const struct parameters *values, float *elements);

#endif
