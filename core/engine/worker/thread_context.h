/* What one thread needs to take any worker's step: model instances and scratch memory. There is one for each
 * thread, however many workers there are. */
#pragma once

#include "core/engine/job/job.h"
#include "core/model/sparse_view.h"

/* Zero-initialize it. Must not move once created. */
struct thread_context {
    const struct job *job;
    struct arena arena;
    struct model model;   /* the built-in worker's */
    float *saved_buffers; /* the buffers before a step, to restore if it is not finite */

    /* For worker plugins: a model for each server that they open, and an aligned copy of their weights. */
    struct model *plugin_models;
    float *aligned;
    uint64_t aligned_capacity;

    /* For sparse pushes. */
    struct sparse_view view;
    struct index_collector collector;
};

/* `threads` is how many contexts this process has. */
bool thread_context_create(struct thread_context *context, const struct job *job, uint32_t threads,
                           struct error *error);

/* Computes the gradient of the batch in context->model. If `working_set` is not NULL, the weights and the
 * gradient have only its entries. That of frozen tensors is zero. Sets *finite; if that is false, the buffers
 * are as they were. */
bool thread_context_gradient(struct thread_context *context, const struct parameters *values,
                             const struct working_set *working_set, uint64_t random, float *gradient,
                             double *loss, bool *finite, struct error *error);

/* Returns `weights` if they start on a 64-byte boundary, as a model needs, and otherwise an aligned copy. */
float *thread_context_align(struct thread_context *context, const float *weights, uint64_t count);

void thread_context_destroy(struct thread_context *context);
