/* Placing tensors. */
#include "core/model/layout.h"

#include <math.h>
#include <string.h>

#include "core/base/hash.h"
#include "core/model/vector.h"

static const uint64_t line_floats = 16; /* a tensor of this size or more starts on a cache line */
static const uint64_t max_floats = (uint64_t)1 << 40;

static bool product(uint32_t rank, const uint64_t *shape, uint64_t *result) {
    *result = 1;
    for (uint32_t i = 0; i < rank; i++)
        if (__builtin_mul_overflow(*result, shape[i], result))
            return false;
    return *result > 0 && *result <= max_floats;
}

/* Fills in the tensor's count, extent and view. Returns what is wrong with it, or NULL. */
static const char *measure(struct tensor *tensor) {
    sspfw_tensor *view = &tensor->declared;
    if (view->rank > SSPFW_MAX_RANK || view->view_rank > SSPFW_MAX_RANK)
        return "has too many axes";
    if (!product(view->rank, view->shape, &tensor->count))
        return "is empty, or absurdly large";
    if (view->view_rank == 0) {
        view->view_rank = 1;
        view->view_shape[0] = tensor->count;
        view->view_strides[0] = 1;
    }
    uint64_t viewed = 0;
    if (!product(view->view_rank, view->view_shape, &viewed) || viewed != tensor->count)
        return "has a `view_shape` with another number of elements";
    tensor->extent = 1;
    for (uint32_t i = 0; i < view->view_rank; i++) {
        uint64_t reach = 0;
        if (__builtin_mul_overflow(view->view_shape[i] - 1, view->view_strides[i], &reach) ||
            reach > max_floats)
            return "has absurd `view_strides`";
        tensor->extent += reach;
    }
    if (tensor->extent < tensor->count)
        return "has `view_strides` that overlap";
    /* The gap after the last element belongs to the tensor too: kernels may write whole padded rows. */
    for (uint32_t i = 0; i < view->view_rank; i++)
        if (view->view_strides[i] <= max_floats &&
            view->view_shape[i] * view->view_strides[i] > tensor->extent)
            tensor->extent = view->view_shape[i] * view->view_strides[i];
    if (view->flags & ~(uint32_t)(SSPFW_TENSOR_BUFFER | SSPFW_TENSOR_SPARSE | SSPFW_TENSOR_FROZEN))
        return "has unknown `flags`";
    if (view->flags & SSPFW_TENSOR_SPARSE &&
        (view->flags & SSPFW_TENSOR_BUFFER || !view->row_width || tensor->extent % view->row_width))
        return "is sparse, so it must be trained and have a `row_width` that divides its size";
    return NULL;
}

static const char *name_problem(const struct layout *layout, const char *name) {
    if (!name || !*name || strcmp(name, "__metadata__") == 0)
        return "needs a name";
    for (uint64_t i = 0; i < layout->tensor_count; i++)
        EACH_NAME(known, &layout->tensors[i]) {
            if (strcmp(known->name, name) == 0)
                return "is declared twice";
        }
    return NULL;
}

const char *layout_add_alias(struct layout *layout, struct arena *arena, const char *name) {
    const char *fault = layout->tensor_count ? name_problem(layout, name) : "must follow its tensor";
    if (fault)
        return fault;
    struct tensor *tensor = &layout->tensors[layout->tensor_count - 1];
    struct alias *alias = arena_alloc(arena, 1, sizeof *alias);
    *alias = (struct alias){arena_strdup(arena, name), tensor->aliases};
    tensor->aliases = alias;
    return NULL;
}

const char *layout_add_tensor(struct layout *layout, struct arena *arena, const sspfw_tensor *declared) {
    struct tensor tensor = {.declared = *declared};
    const char *fault = name_problem(layout, declared->name);
    if (!fault)
        fault = measure(&tensor);
    if (fault)
        return fault;
    tensor.declared.name = arena_strdup(arena, declared->name);
    uint64_t *used = tensor_is_buffer(&tensor) ? &layout->buffers : &layout->weights;
    tensor.offset =
        tensor.extent < line_floats ? *used : (*used + line_floats - 1) / line_floats * line_floats;
    *used = tensor.offset + tensor.extent;
    layout->parameters += tensor_is_buffer(&tensor) ? 0 : tensor.count;
    layout->has_sparse = layout->has_sparse || declared->flags & SSPFW_TENSOR_SPARSE;
    /* Freezing is not part of the hash, so that a checkpoint can start a run that freezes other tensors. */
    const uint64_t placement[] = {tensor.offset, tensor.extent,
                                  declared->flags & ~(uint32_t)SSPFW_TENSOR_FROZEN};
    layout->hash = hash_bytes(placement, sizeof placement, layout->hash);
    layout->hash =
        hash_bytes(tensor.declared.view_strides, tensor.declared.view_rank * sizeof(uint64_t), layout->hash);
    layout->tensors =
        arena_grow(arena, layout->tensors, &layout->tensor_capacity, layout->tensor_count + 1, sizeof tensor);
    layout->tensors[layout->tensor_count++] = tensor;
    return NULL;
}

void layout_clear_sparse(const struct layout *layout, float *gradient) {
    for (uint64_t i = 0; layout->has_sparse && i < layout->tensor_count; i++)
        if (layout->tensors[i].declared.flags & SSPFW_TENSOR_SPARSE)
            memset(gradient + layout->tensors[i].offset, 0, layout->tensors[i].extent * sizeof(float));
}

bool parameters_allocate(struct parameters *values, struct arena *arena, const struct layout *layout,
                         struct error *error) {
    values->weights = floats_allocate(arena, layout->weights, error);
    values->buffers = floats_allocate(arena, layout->buffers, error);
    return values->weights && values->buffers;
}

void parameters_copy(const struct parameters *to, const struct parameters *from,
                     const struct layout *layout) {
    memcpy(to->weights, from->weights, layout->weights * sizeof(float));
    memcpy(to->buffers, from->buffers, layout->buffers * sizeof(float));
}

bool parameters_finite(const struct parameters *values, const struct layout *layout) {
    return floats_finite(values->weights, layout->weights) && floats_finite(values->buffers, layout->buffers);
}
