/* One gradient, dense or sparse. */
#include "core/engine/lane.h"

#include "core/engine/vector.h"

#include <math.h>
#include <string.h>

/* A worker plugin's `infer` goes through a model in batches of at least this many rows. */
enum {
    INFERENCE_ROWS = 64
};

static bool prepare_built_in(lane *on, const server_spec *spec, failure *error) {
    on->saved_buffers = arena_take(&on->memory, spec->plan->buffers, sizeof(float));
    if (!model_create(&on->net, &spec->recipe, on->work->batch_rows, true, spec->plan, error))
        return false;
    on->net.batch.training = 1;
    if (!spec->sparse)
        return true;
    on->weights = floats_allocate(&on->memory, spec->plan->weights, error);
    on->gradient = floats_allocate(&on->memory, spec->plan->weights, error);
    surveyor_create(&on->finder, &on->net);
    return on->weights && on->gradient;
}

bool lane_create(lane *made, const job *work, failure *error) {
    made->work = work;
    made->opened = arena_take(&made->memory, work->server_count, sizeof(model));
    for (const server_spec *spec = work->servers; spec < work->servers + work->server_count; spec++) {
        const uint64_t rows = spec->plugin_rows > INFERENCE_ROWS ? spec->plugin_rows : INFERENCE_ROWS;
        if (spec->opened && !model_create(&made->opened[spec->index], &spec->recipe, rows,
                                          spec->plugin_rows > 0, spec->plan, error))
            return false;
    }
    return !work->built_in || prepare_built_in(made, work->main, error);
}

float *lane_align(lane *on, const float *weights, uint64_t count) {
    if ((uintptr_t)weights % 64 == 0)
        return (float *)weights;
    on->aligned = arena_grow(&on->memory, on->aligned, &on->aligned_capacity, count, sizeof(float));
    return memcpy(on->aligned, weights, count * sizeof(float));
}

static bool differentiate_all(lane *on, const parameters *values, uint64_t random, float *gradient,
                              double *loss, failure *error) {
    layout_clear_sparse(&on->net.plan, gradient);
    return model_differentiate(&on->net, values, random, gradient, loss, error);
}

static void spread(const lane *on, const footprint *covered, const float *weights) {
    if (!model_is_renumbered(&on->net)) {
        floats_scatter(on->weights, weights, covered->indices, covered->count);
        for (uint64_t i = 0; i < covered->count; i++)
            on->gradient[covered->indices[i]] = 0;
        return;
    }
    const layout *plan = &on->net.plan;
    for (const tensor *which = plan->tensors; which < plan->tensors + plan->tensor_count; which++) {
        const uint64_t count = footprint_share(covered, which);
        memcpy(on->weights + which->offset, weights, count * sizeof(float));
        memset(on->gradient + which->offset, 0, count * sizeof(float));
        weights += count;
    }
}

static void collect(const lane *on, const footprint *covered, float *gradient) {
    if (!model_is_renumbered(&on->net)) {
        floats_gather(gradient, on->gradient, covered->indices, covered->count);
        return;
    }
    const layout *plan = &on->net.plan;
    for (const tensor *which = plan->tensors; which < plan->tensors + plan->tensor_count; which++)
        gradient =
            mempcpy(gradient, on->gradient + which->offset, footprint_share(covered, which) * sizeof(float));
}

static bool differentiate_some(lane *on, const parameters *values, const footprint *covered, uint64_t random,
                               float *gradient, double *loss, failure *error) {
    spread(on, covered, values->weights);
    if (!model_differentiate(&on->net, &(parameters){on->weights, values->buffers}, random, on->gradient,
                             loss, error))
        return false;
    collect(on, covered, gradient);
    return true;
}

bool lane_differentiate(lane *on, const parameters *values, const footprint *covered, uint64_t random,
                        float *gradient, double *loss, bool *finite, failure *error) {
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

void lane_destroy(lane *on) {
    for (uint32_t i = 0; on->opened && i < on->work->server_count; i++)
        model_destroy(&on->opened[i]);
    surveyor_destroy(&on->finder);
    model_destroy(&on->net);
    arena_free(&on->memory);
}
