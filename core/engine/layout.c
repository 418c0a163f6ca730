/* Placing tensors, and moving their elements between a file's order and memory's. */
#include "core/engine/layout.h"

#include "core/base/hash.h"
#include "core/engine/vector.h"

#include <string.h>

enum {
    LINE_FLOATS = 16
};
static const uint64_t max_floats = (uint64_t)1 << 40;

static bool product(uint32_t rank, const uint64_t *shape, uint64_t *result) {
    *result = 1;
    for (uint32_t i = 0; i < rank; i++)
        if (__builtin_mul_overflow(*result, shape[i], result))
            return false;
    return *result > 0 && *result <= max_floats;
}

static const char *measure(struct tensor *placed) {
    sspfw_tensor *view = &placed->declared;
    if (view->rank > SSPFW_MAX_RANK || view->view_rank > SSPFW_MAX_RANK)
        return "has too many axes";
    if (!product(view->rank, view->shape, &placed->count))
        return "is empty, or absurdly large";
    if (view->view_rank == 0) {
        view->view_rank = 1;
        view->view_shape[0] = placed->count;
        view->view_strides[0] = 1;
    }
    uint64_t viewed = 0;
    if (!product(view->view_rank, view->view_shape, &viewed) || viewed != placed->count)
        return "has a `view_shape` with another number of elements";
    placed->extent = 1;
    for (uint32_t i = 0; i < view->view_rank; i++) {
        uint64_t reach = 0;
        if (__builtin_mul_overflow(view->view_shape[i] - 1, view->view_strides[i], &reach) ||
            reach > max_floats)
            return "has absurd `view_strides`";
        placed->extent += reach;
    }
    if (placed->extent < placed->count)
        return "has `view_strides` that overlap";
    /* The gap after the last element belongs to the tensor too: kernels may write whole padded rows. */
    for (uint32_t i = 0; i < view->view_rank; i++)
        if (view->view_strides[i] <= max_floats &&
            view->view_shape[i] * view->view_strides[i] > placed->extent)
            placed->extent = view->view_shape[i] * view->view_strides[i];
    if (view->flags & ~(uint32_t)(SSPFW_TENSOR_BUFFER | SSPFW_TENSOR_SPARSE))
        return "has unknown `flags`";
    if (view->flags & SSPFW_TENSOR_SPARSE &&
        (view->flags & SSPFW_TENSOR_BUFFER || !view->row_width || placed->extent % view->row_width))
        return "is sparse, so it must be trained and have a `row_width` that divides its size";
    return NULL;
}

const char *layout_add_tensor(struct layout *plan, struct arena *arena, const sspfw_tensor *declared) {
    if (!declared->name || !*declared->name || strcmp(declared->name, "__metadata__") == 0)
        return "needs a name";
    for (uint64_t i = 0; i < plan->tensor_count; i++)
        if (strcmp(plan->tensors[i].declared.name, declared->name) == 0)
            return "is declared twice";
    struct tensor placed = {.declared = *declared};
    const char *fault = measure(&placed);
    if (fault)
        return fault;
    placed.declared.name = arena_strdup(arena, declared->name);
    uint64_t *used = declared->flags & SSPFW_TENSOR_BUFFER ? &plan->buffers : &plan->weights;
    placed.offset =
        placed.extent < LINE_FLOATS ? *used : (*used + LINE_FLOATS - 1) / LINE_FLOATS * LINE_FLOATS;
    *used = placed.offset + placed.extent;
    plan->parameters += declared->flags & SSPFW_TENSOR_BUFFER ? 0 : placed.count;
    plan->has_sparse = plan->has_sparse || declared->flags & SSPFW_TENSOR_SPARSE;
    const uint64_t place[] = {placed.offset, placed.extent, declared->flags};
    plan->hash = hash_bytes(place, sizeof place, plan->hash);
    plan->hash =
        hash_bytes(placed.declared.view_strides, placed.declared.view_rank * sizeof(uint64_t), plan->hash);
    plan->tensors =
        arena_grow(arena, plan->tensors, &plan->tensor_capacity, plan->tensor_count + 1, sizeof placed);
    plan->tensors[plan->tensor_count++] = placed;
    return NULL;
}

void layout_add_layer(struct layout *plan, struct arena *arena, const char *name, uint32_t rank,
                      const uint64_t *shape) {
    struct layer added = {.name = arena_strdup(arena, name ? name : ""),
                          .rank = rank < SSPFW_MAX_RANK ? rank : SSPFW_MAX_RANK,
                          .parameters = plan->parameters};
    for (uint32_t i = 0; i < added.rank; i++)
        added.shape[i] = shape[i];
    for (uint64_t i = 0; i < plan->layer_count; i++)
        added.parameters -= plan->layers[i].parameters;
    plan->layers =
        arena_grow(arena, plan->layers, &plan->layer_capacity, plan->layer_count + 1, sizeof added);
    plan->layers[plan->layer_count++] = added;
}

void layout_clear_sparse(const struct layout *plan, float *gradient) {
    for (uint64_t i = 0; plan->has_sparse && i < plan->tensor_count; i++)
        if (plan->tensors[i].declared.flags & SSPFW_TENSOR_SPARSE)
            memset(gradient + plan->tensors[i].offset, 0, plan->tensors[i].extent * sizeof(float));
}

bool parameters_allocate(struct parameters *values, struct arena *arena, const struct layout *plan,
                         struct error *error) {
    values->weights = floats_allocate(arena, plan->weights, error);
    values->buffers = floats_allocate(arena, plan->buffers, error);
    return values->weights && values->buffers;
}

void parameters_copy(const struct parameters *to, const struct parameters *from, const struct layout *plan) {
    memcpy(to->weights, from->weights, plan->weights * sizeof(float));
    memcpy(to->buffers, from->buffers, plan->buffers * sizeof(float));
}

bool parameters_finite(const struct parameters *values, const struct layout *plan) {
    return floats_finite(values->weights, plan->weights) && floats_finite(values->buffers, plan->buffers);
}

uint64_t parameters_hash(const struct parameters *values, const struct layout *plan) {
    const uint64_t hash = hash_bytes(values->weights, plan->weights * sizeof(float), 0);
    return hash_bytes(values->buffers, plan->buffers * sizeof(float), hash);
}

/* Walks the view like an odometer, a run along its last axis at a time. One of `from` and `to` is NULL. */
static void transfer(const struct tensor *which, const struct parameters *values, const float *from,
                     float *to) {
    const sspfw_tensor *view = &which->declared;
    float *memory = (view->flags & SSPFW_TENSOR_BUFFER ? values->buffers : values->weights) + which->offset;
    const uint32_t last = view->view_rank - 1;
    const uint64_t length = view->view_shape[last], stride = view->view_strides[last];
    uint64_t index[SSPFW_MAX_RANK] = {0};
    for (uint64_t done = 0; done < which->count; done += length) {
        float *run = memory;
        for (uint32_t axis = 0; axis < last; axis++)
            run += index[axis] * view->view_strides[axis];
        for (uint64_t i = 0; from && i < length; i++)
            run[i * stride] = from[done + i];
        for (uint64_t i = 0; to && i < length; i++)
            to[done + i] = run[i * stride];
        for (uint32_t axis = last; axis-- > 0 && ++index[axis] == view->view_shape[axis];)
            index[axis] = 0;
    }
}

void tensor_scatter(const struct tensor *which, const float *elements, const struct parameters *values) {
    transfer(which, values, elements, NULL);
}

void tensor_gather(const struct tensor *which, const struct parameters *values, float *elements) {
    transfer(which, values, NULL, elements);
}
