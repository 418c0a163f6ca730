/* Copying between a working set and a model's vectors. */
#include "core/model/sparse_view.h"

#include "core/model/vector.h"

enum {
    PAGE_FLOATS = 1024,
    MAX_PAGES = SPARSE_VIEW_BYTES / 2 / (PAGE_FLOATS * sizeof(float)) /* of each of the two vectors */
};

static float *allocate(const struct sparse_view *view, struct arena *arena, struct error *error) {
    const uint64_t count = view->model->layout.weights;
    const bool is_mostly_unused = view->is_bounded || model_is_renumbered(view->model);
    float *vector = is_mostly_unused ? arena_try_reserve(arena, count, sizeof(float))
                                     : floats_allocate(arena, count, error);
    if (!vector)
        refuse(error, "there are no addresses left for a view of the weights, of %.3g GB",
               (double)count * 4e-9);
    return vector;
}

bool sparse_view_create(struct sparse_view *view, struct arena *arena, const struct model *model,
                        bool is_bounded, struct error *error) {
    view->model = model;
    view->is_bounded = is_bounded && model->layout.weights > (uint64_t)MAX_PAGES * PAGE_FLOATS;
    return (view->weights = allocate(view, arena, error)) &&
           (!model->setup.training || (view->gradient = allocate(view, arena, error)));
}

static void bound_memory(struct sparse_view *view, const struct working_set *working_set) {
    if (view->pages > MAX_PAGES) {
        memory_discard(view->weights, view->model->layout.weights * sizeof(float));
        if (view->gradient)
            memory_discard(view->gradient, view->model->layout.weights * sizeof(float));
        view->pages = 0;
    }
    for (uint64_t i = 0; i < working_set->count; i++)
        view->pages +=
            i == 0 || working_set->indices[i] / PAGE_FLOATS != working_set->indices[i - 1] / PAGE_FLOATS;
}

void sparse_view_fill(struct sparse_view *view, const struct working_set *working_set, const float *weights) {
    if (!model_is_renumbered(view->model)) {
        if (view->is_bounded)
            bound_memory(view, working_set);
        floats_scatter(view->weights, weights, working_set->indices, working_set->count);
        for (uint64_t i = 0; view->gradient && i < working_set->count; i++)
            view->gradient[working_set->indices[i]] = 0;
        return;
    }
    const struct layout *layout = &view->model->layout;
    for (uint64_t i = 0; i < layout->tensor_count; i++) {
        const struct tensor *tensor = &layout->tensors[i];
        const uint64_t count = working_set_floats(working_set, tensor);
        memcpy(view->weights + tensor->offset, weights, count * sizeof(float));
        if (view->gradient)
            memset(view->gradient + tensor->offset, 0, count * sizeof(float));
        weights += count;
    }
}

void sparse_view_gradient(const struct sparse_view *view, const struct working_set *working_set,
                          float *gradient) {
    if (!model_is_renumbered(view->model)) {
        floats_gather(gradient, view->gradient, working_set->indices, working_set->count);
        return;
    }
    const struct layout *layout = &view->model->layout;
    for (uint64_t i = 0; i < layout->tensor_count; i++)
        gradient = mempcpy(gradient, view->gradient + layout->tensors[i].offset,
                           working_set_floats(working_set, &layout->tensors[i]) * sizeof(float));
}
