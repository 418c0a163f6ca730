/* Where a model's tensors lie in its two flat vectors, the weights and the buffers. */
#ifndef CORE_ENGINE_LAYOUT_H
#define CORE_ENGINE_LAYOUT_H

#include "core/base/arena.h"

#include <sspfw/model.h>

typedef struct {
    sspfw_tensor declared; /* with the view filled in */
    uint64_t count;        /* of elements in a file */
    uint64_t offset;
    uint64_t extent; /* floats in memory, gaps included */
} tensor;

typedef struct {
    const char *name;
    uint32_t rank;
    uint64_t shape[SSPFW_MAX_RANK];
    uint64_t parameters;
} layer;

/* Start it as {0}. */
typedef struct {
    tensor *tensors;
    layer *layers;
    uint64_t tensor_count, tensor_capacity, layer_count, layer_capacity;
    uint64_t weights, buffers; /* floats in each vector */
    uint64_t parameters;       /* trained elements, without gaps */
    bool has_sparse;
    uint64_t hash; /* of all that must agree between instances */
} layout;

/* Returns what is wrong with the tensor, or NULL. */
const char *layout_add_tensor(layout *plan, arena *memory, const sspfw_tensor *declared);

void layout_add_layer(layout *plan, arena *memory, const char *name, uint32_t rank, const uint64_t *shape);

/* Zeroes the sparse tensors' part of a whole gradient, which a model only adds to. */
void layout_clear_sparse(const layout *plan, float *gradient);

/* A model's two vectors. */
typedef struct {
    float *weights, *buffers;
} parameters;

bool parameters_allocate(parameters *values, arena *memory, const layout *plan, failure *error);
void parameters_copy(const parameters *to, const parameters *from, const layout *plan);
bool parameters_finite(const parameters *values, const layout *plan);
uint64_t parameters_hash(const parameters *values, const layout *plan);

/* Between a tensor's place in `values` and its `count` elements in a file's order. */
void tensor_scatter(const tensor *which, const float *elements, const parameters *values);
void tensor_gather(const tensor *which, const parameters *values, float *elements);

#endif
