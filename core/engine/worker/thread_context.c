/* One gradient, dense or sparse. */
#include "core/engine/worker/thread_context.h"

#include <math.h>
#include <string.h>

#include "core/base/minmax.h"
#include "core/model/vector.h"

static const uint64_t min_plugin_rows = 64; /* in the batches of a worker plugin's `infer` */

static bool prepare_built_in(struct thread_context *context, const struct server_spec *spec, uint32_t threads,
                             struct error *error) {
    context->saved_buffers = arena_alloc(&context->arena, spec->layout->buffers, sizeof(float));
    if (!model_create(&context->model, &spec->model_spec,
                      (struct model_use){context->job->batch_rows, true, threads}, spec->layout, error))
        return false;
    context->model.batch.training = 1;
    if (spec->model_spec.class_weights && !context->model.batch.weights)
        context->model.batch.weights = arena_alloc(&context->arena, context->job->batch_rows, sizeof(float));
    if (!spec->sparse)
        return true;
    index_collector_create(&context->collector, &context->model);
    return sparse_view_create(&context->view, &context->arena, &context->model,
                              context->job->environment.ranks > 0, error);
}

bool thread_context_create(struct thread_context *context, const struct job *job, uint32_t threads,
                           struct error *error) {
    context->job = job;
    context->plugin_models = arena_alloc(&context->arena, job->server_count, sizeof(struct model));
    for (const struct server_spec *spec = job->servers; spec < job->servers + job->server_count; spec++) {
        const uint64_t rows = max_u64(spec->max_plugin_rows, min_plugin_rows);
        if (spec->opened_by_plugin &&
            !model_create(&context->plugin_models[spec->index], &spec->model_spec,
                          (struct model_use){rows, spec->max_plugin_rows > 0, threads}, spec->layout, error))
            return false;
    }
    return !job->built_in_role || prepare_built_in(context, job->main_server, threads, error);
}

float *thread_context_align(struct thread_context *context, const float *weights, uint64_t count) {
    if ((uintptr_t)weights % 64 == 0)
        return (float *)weights;
    context->aligned =
        arena_grow(&context->arena, context->aligned, &context->aligned_capacity, count, sizeof(float));
    return memcpy(context->aligned, weights, count * sizeof(float));
}

static bool dense_gradient(struct thread_context *context, const struct parameters *values, uint64_t random,
                           float *gradient, double *loss, struct error *error) {
    layout_clear_sparse(&context->model.layout, gradient);
    return model_gradient(&context->model, values, random, gradient, loss, error);
}

static bool sparse_gradient(struct thread_context *context, const struct parameters *values,
                            const struct working_set *working_set, uint64_t random, float *gradient,
                            double *loss, struct error *error) {
    sparse_view_fill(&context->view, working_set, values->weights);
    if (!model_gradient(&context->model, &(struct parameters){context->view.weights, values->buffers}, random,
                        context->view.gradient, loss, error))
        return false;
    sparse_view_gradient(&context->view, working_set, gradient);
    return true;
}

bool thread_context_gradient(struct thread_context *context, const struct parameters *values,
                             const struct working_set *working_set, uint64_t random, float *gradient,
                             double *loss, bool *finite, struct error *error) {
    const uint64_t buffers = context->model.layout.buffers;
    if (buffers > 0)
        memcpy(context->saved_buffers, values->buffers, buffers * sizeof(float));
    if (!(working_set ? sparse_gradient(context, values, working_set, random, gradient, loss, error)
                      : dense_gradient(context, values, random, gradient, loss, error)))
        return false;
    const struct groups *groups = &context->job->main_server->groups;
    const uint64_t count = working_set ? working_set->count : context->model.layout.weights;
    if (groups->frozen_weights.count > 0)
        copy_frozen((struct group_span){&groups->frozen_weights, .count = count,
                                        .indices = working_set ? working_set->indices : NULL},
                    gradient, NULL);
    if (groups->frozen_buffers.count > 0)
        copy_frozen((struct group_span){&groups->frozen_buffers, .count = buffers}, values->buffers,
                    context->saved_buffers);
    *finite = isfinite(*loss) && floats_finite(gradient, count) &&
              (buffers == 0 || floats_finite(values->buffers, buffers));
    if (!*finite)
        memcpy(values->buffers, context->saved_buffers, buffers * sizeof(float));
    return true;
}

void thread_context_destroy(struct thread_context *context) {
    for (uint32_t i = 0; context->plugin_models && i < context->job->server_count; i++)
        model_destroy(&context->plugin_models[i]);
    model_destroy(&context->model);
    arena_free(&context->arena);
}
