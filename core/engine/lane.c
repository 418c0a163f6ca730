/* One gradient, dense or sparse. */
#include "core/engine/lane.h"

#include "core/engine/vector.h"

#include <math.h>
#include <string.h>

/* A worker plugin's `infer` goes through a model in batches of at least this many rows. */
enum {
    INFERENCE_ROWS = 64
};

static bool prepare_built_in(struct lane *on, const struct server_spec *spec, struct error *error) {
    on->saved_buffers = arena_alloc(&on->arena, spec->plan->buffers, sizeof(float));
    if (!model_create(&on->net, &spec->recipe, on->work->batch_rows, true, spec->plan, error))
        return false;
    on->net.batch.training = 1;
    if (!spec->sparse)
        return true;
    on->weights = floats_allocate(&on->arena, spec->plan->weights, error);
    on->gradient = floats_allocate(&on->arena, spec->plan->weights, error);
    surveyor_create(&on->finder, &on->net);
    return on->weights && on->gradient;
}

bool lane_create(struct lane *made, const struct job *work, struct error *error) {
    made->work = work;
    made->opened = arena_alloc(&made->arena, work->server_count, sizeof(struct model));
    for (const struct server_spec *spec = work->servers; spec < work->servers + work->server_count; spec++) {
        const uint64_t rows = spec->plugin_rows > INFERENCE_ROWS ? spec->plugin_rows : INFERENCE_ROWS;
        if (spec->opened && !model_create(&made->opened[spec->index], &spec->recipe, rows,
                                          spec->plugin_rows > 0, spec->plan, error))
            return false;
    }
    return !work->built_in || prepare_built_in(made, work->main, error);
}

float *lane_align(struct lane *on, const float *weights, uint64_t count) {
    if ((uintptr_t)weights % 64 == 0)
        return (float *)weights;
    on->aligned = arena_grow(&on->arena, on->aligned, &on->aligned_capacity, count, sizeof(float));
    return memcpy(on->aligned, weights, count * sizeof(float));
}

static bool differentiate_all(struct lane *on, const struct parameters *values, uint64_t random,
                              float *gradient, double *loss, struct error *error) {
    layout_clear_sparse(&on->net.plan, gradient);
    return model_differentiate(&on->net, values, random, gradient, loss, error);
}

static void spread(const struct lane *on, const struct footprint *covered, const float *weights) {
    if (!model_is_renumbered(&on->net)) {
        floats_scatter(on->weights, weights, covered->indices, covered->count);
        for (uint64_t i = 0; i < covered->count; i++)
            on->gradient[covered->indices[i]] = 0;
        return;
    }
    const struct layout *plan = &on->net.plan;
    for (const struct tensor *which = plan->tensors; which < plan->tensors + plan->tensor_count; which++) {
        const uint64_t count = footprint_share(covered, which);
        memcpy(on->weights + which->offset, weights, count * sizeof(float));
        memset(on->gradient + which->offset, 0, count * sizeof(float));
        weights += count;
    }
}

static void collect(const struct lane *on, const struct footprint *covered, float *gradient) {
    if (!model_is_renumbered(&on->net)) {
        floats_gather(gradient, on->gradient, covered->indices, covered->count);
        return;
    }
    const struct layout *plan = &on->net.plan;
    for (const struct tensor *which = plan->tensors; which < plan->tensors + plan->tensor_count; which++)
        gradient =
            mempcpy(gradient, on->gradient + which->offset, footprint_share(covered, which) * sizeof(float));
}

static bool differentiate_some(struct lane *on, const struct parameters *values,
                               const struct footprint *covered, uint64_t random, float *gradient,
                               double *loss, struct error *error) {
    spread(on, covered, values->weights);
    if (!model_differentiate(&on->net, &(struct parameters){on->weights, values->buffers}, random,
                             on->gradient, loss, error))
        return false;
    collect(on, covered, gradient);
    return true;
}

bool lane_differentiate(struct lane *on, const struct parameters *values, const struct footprint *covered,
                        uint64_t random, float *gradient, double *loss, bool *finite, struct error *error) {
    const uint64_t buffers = on->net.plan.buffers;
    if (buffers > 0)
        memcpy(on->saved_buffers, values->buffers, buffers * sizeof(float));
    if (!(covered ? differentiate_some(on, values, covered, random, gradient, loss, error)
                  : differentiate_all(on, values, random, gradient, loss, error)))
        return false;
    *finite = isfinite(*loss) && floats_finite(gradient, covered ? covered->count : on->net.plan.weights) &&
              (buffers == 0 || floats_finite(values->buffers, buffers));
    if (!*finite)
        memcpy(values->buffers, on->saved_buffers, buffers * sizeof(float));
    return true;
}

void lane_destroy(struct lane *on) {
    for (uint32_t i = 0; on->opened && i < on->work->server_count; i++)
        model_destroy(&on->opened[i]);
    surveyor_destroy(&on->finder);
    model_destroy(&on->net);
    arena_free(&on->arena);
}
