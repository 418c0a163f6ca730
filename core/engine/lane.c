/* One gradient, dense or sparse. */
#include "core/engine/lane.h"

#include "core/engine/vector.h"

#include <math.h>
#include <string.h>

bool lane_create(lane *made, const job *work, failure *error) {

    made->work = work;
    made->saved_buffers = arena_take(&made->memory, work->plan->buffers, sizeof(float));
    if (!model_create(&made->net, &work->recipe, work->batch_rows, true, work->plan, error))
        return false;
    made->net.batch.training = 1;
    if (!work->sparse)
        return true;
    made->weights = floats_allocate(&made->memory, work->plan->weights, error);
    made->gradient = floats_allocate(&made->memory, work->plan->weights, error);
    surveyor_create(&made->finder, &made->net);
    return made->weights && made->gradient;
}

static bool differentiate_all(lane *on, const parameters *values, uint64_t random, float *gradient,
                              double *loss, failure *error) {
    const layout *plan = &on->net.plan;
    for (uint64_t i = 0; plan->has_sparse && i < plan->tensor_count; i++)
        if (plan->tensors[i].declared.flags & SSPFW_SPARSE)
            memset(gradient + plan->tensors[i].offset, 0, plan->tensors[i].extent * sizeof(float));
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
    surveyor_destroy(&on->finder);
    model_destroy(&on->net);
    arena_free(&on->memory);
}
