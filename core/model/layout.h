/* Where a model's tensors lie in its two flat vectors, the weights and the buffers. */
#pragma once

#include <sspfw/model.h>

#include "core/base/arena.h"
#include "core/base/slice.h"

/* Another name of a tensor. */
struct alias {
    const char *name;
    const struct alias *next;
};

struct tensor {
    sspfw_tensor declared;   /* with the view filled in, and SSPFW_TENSOR_FROZEN if `freeze` names it */
    uint64_t count;          /* of elements, without padding */
    uint64_t offset, extent; /* where it starts in its vector, and the floats that it takes, with padding */
    const struct alias *aliases;
};

static inline bool tensor_is_buffer(const struct tensor *tensor) {
    return tensor->declared.flags & SSPFW_TENSOR_BUFFER;
}

/* Visits the tensor's own name, and then its aliases. */
#define EACH_NAME(entry, tensor)                                                                             \
    for (const struct alias *(entry) = &(struct alias){(tensor)->declared.name, (tensor)->aliases}; (entry); \
         (entry) = (entry)->next)

struct layer {
    const char *name;
    uint32_t rank;
    uint64_t shape[SSPFW_MAX_RANK];
    uint64_t parameters;
};

enum {
    MAX_MODEL_METRICS = 16
};

/* A metric that the model computes itself. */
struct model_metric {
    const char *name;
    bool higher_is_better;
};

/* Zero-initialize it. */
struct layout {
    struct tensor *tensors;
    struct layer *layers;
    uint64_t tensor_count, tensor_capacity, layer_count, layer_capacity;
    uint64_t weights, buffers; /* floats in each vector */
    uint64_t parameters;       /* trained elements, without padding */
    bool has_sparse;
    struct model_metric metrics[MAX_MODEL_METRICS];
    uint32_t metric_count;
    uint64_t hash; /* of all that must agree between instances */
};

/* Returns what is wrong with the tensor, or NULL. */
const char *layout_add_tensor(struct layout *layout, struct arena *arena, const sspfw_tensor *declared);

/* Gives the last tensor another name. Returns what is wrong with that, or NULL. */
const char *layout_add_alias(struct layout *layout, struct arena *arena, const char *name);

/* Zeroes the sparse tensors' part of a whole gradient, which a model only adds to. */
void layout_clear_sparse(const struct layout *layout, float *gradient);

static inline struct slice layout_whole(const struct layout *layout) {
    return (struct slice){.count = layout->weights, .buffers = layout->buffers};
}

/* A model's two vectors. The optimizer trains the weights. The buffers are state that the model itself
 * updates, such as the running means of batch normalization. */
struct parameters {
    float *weights, *buffers;
};

bool parameters_allocate(struct parameters *values, struct arena *arena, const struct layout *layout,
                         struct error *error);
void parameters_copy(const struct parameters *to, const struct parameters *from, const struct layout *layout);
bool parameters_finite(const struct parameters *values, const struct layout *layout);
