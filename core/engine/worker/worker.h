/* A worker: a state machine that says what it would do next, and does it when an executor calls on it. Its
 * steps are those of the built-in training loop (trainer.c) or of a worker plugin (plugin_worker.c). */
#pragma once

#include "core/base/prefetch.h"
#include "core/data/sampler.h"
#include "core/engine/worker/plugin_worker.h"

enum action {
    ACTION_STEP,    /* compute: for a built-in worker, the gradient of one batch */
    ACTION_REQUEST, /* send a request: for a built-in worker, a push of its steps since the last */
    ACTION_LEAVE,   /* send its last request */
    ACTION_WAIT     /* do nothing until its answer comes */
};

/* Zero-initialize it. Must not move once created. */
struct worker {
    _Alignas(64) const struct job *job;
    struct plugin_worker *plugin_worker; /* NULL for a built-in worker */
    uint32_t index;
    uint32_t participant; /* the worker that users know it as: `index`, unless it is a slot */
    bool is_slot;         /* the policy chooses who computes, and each answer is an assignment */
    bool restarting;      /* it has lost its state, so it ignores any answer that is due, and joins again */
    bool overlap;         /* it computes while it waits for an answer */
    bool waiting;         /* its request has no answer yet */
    bool left;            /* it has made its REQUEST_LEAVE */
    bool leave_handled;   /* the dispatcher has handled it, so a checkpoint needs little of the worker */
    bool joining;         /* it must call worker_join before all else */
    bool unsent;          /* `request` was made just before a checkpoint, and has yet to be sent */
    bool converged;       /* it has reached `train.tolerance`, or its plugin has called `leave` */
    uint64_t steps, requests; /* so far */
    uint64_t budget;          /* its own limit of steps, from `train.epochs` and the like */
    uint64_t allowance;       /* its limit of steps out of the shared `train.steps`, from the latest answer */
    uint64_t key;             /* the seed from which each of its steps gets random numbers */

    /* A slot's push is useless while this equals `requests`. Any thread may set it. */
    _Atomic uint64_t abandoned_at;

    /* The open request, and where its answer goes. The worker must not touch them while it is `waiting`. */
    struct answer *answer;
    struct request request;
    struct arena loaded_request; /* its arrays, if it is from a checkpoint */

    /* Only a built-in worker uses these, except for the client's arena. */
    struct sampler sampler;
    struct client client;
    struct arena sampler_arena;
};

bool worker_create(struct worker *worker, const struct job *job, uint32_t index, struct error *error);

/* Replaces a worker whose state is lost, or a zeroed one, by a new one that has taken `steps` and made
 * `requests`. `open` is its request if the dispatcher has yet to answer that, and is copied; or NULL. */
bool worker_restart(struct worker *worker, const struct job *job, uint32_t index, uint64_t steps,
                    uint64_t requests, const struct request *open, struct error *error);

/* Makes room for the answer to a request that the worker did not make itself. */
void worker_prepare_answer(struct worker *worker);

static inline bool worker_is_abandoned(const struct worker *worker) {
    return worker->is_slot &&
           atomic_load_explicit(&worker->abandoned_at, memory_order_relaxed) == worker->requests;
}

/* With `stopping` the worker takes no more steps, but still pushes the results of those it has taken. A slot
 * ignores that. */
enum action worker_next(const struct worker *worker, bool stopping);

bool worker_step(struct worker *worker, struct thread_context *context, struct error *error);

/* Both fill in worker->request, which the executor then hands to the dispatcher with worker->answer. */
bool worker_join(struct worker *worker, struct thread_context *context, struct error *error);
bool worker_make_request(struct worker *worker, enum action next, struct thread_context *context,
                         struct error *error);

/* Call it once worker->answer is written. */
void worker_receive(struct worker *worker);

/* The most steps that the worker takes between two requests. */
static inline uint32_t worker_max_steps(const struct worker *worker) {
    return worker->plugin_worker ? worker->plugin_worker->max_unreported_steps
                                 : worker->client.abi.steps_per_push;
}

/* Prefetches the members that a step or a request uses. */
static inline void worker_prefetch(const struct worker *worker) {
    prefetch(worker, offsetof(struct worker, client.policy.environment));
    prefetch(&worker->client.policy.failure, 1);
}

/* Prefetches the worker's vectors and, `for_step`, the row numbers of its next batch. */
static inline void worker_prefetch_vectors(const struct worker *worker, bool for_step) {
    const struct client *client = &worker->client;
    const struct sampler *sampler = &worker->sampler;
    prefetch(client->values.weights, client->abi.count * sizeof(float));
    prefetch(client->gradient, client->abi.count * sizeof(float));
    if (for_step && sampler->order)
        prefetch(sampler->order + worker->steps % sampler->batches * sampler->batch_size, 2 * CACHE_LINE);
}

/* Leaves the worker zeroed. */
void worker_destroy(struct worker *worker);

/* The built-in worker's part of the calls above, in trainer.c. `kind` is REQUEST_JOIN or REQUEST_PUSH. */
bool trainer_create(struct worker *worker, struct error *error);
void trainer_assign(struct worker *worker, struct assignment assignment);
bool trainer_step(struct worker *worker, struct thread_context *context, uint64_t step, struct error *error);
bool trainer_make_request(struct worker *worker, enum request_kind kind, struct thread_context *context,
                          struct error *error);
