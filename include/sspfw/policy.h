/* Policy plugins. A policy decides what a push does to the weights, and when its worker may go on.
 *
 * It has a server half and an optional worker half. They share no memory, and neither ever blocks or reads a
 * clock. That is why one policy runs on every executor, and why a run can be replayed.
 *
 * A worker takes steps, each the gradient of one batch. It pushes their result, and waits for an answer with
 * new weights. The server's version counts the changes of its weights. Plain ASGD is all of this:
 *
 *     static int32_t push(void *self, sspfw_server *server, const sspfw_push *push) {
 *         server->optimize(server, push->vector, 1);
 *         return SSPFW_ACCEPTED;
 *     }
 *     static const sspfw_policy policy = {.help = "ASGD", .push = push};
 *     SSPFW_POLICY(policy);
 *
 * A policy with `choose` also decides who computes, as in federated learning. Its workers are idle until it
 * starts them, and an idle one costs a few bytes.
 */
#ifndef SSPFW_POLICY_H
#define SSPFW_POLICY_H

#include <sspfw/plugin.h>

/* Values for all the weights or, only under SSPFW_POLICY_SPARSE, for some of them. */
typedef struct sspfw_vector {
    uint64_t count;
    const float *values;
    const uint64_t *indices; /* NULL if dense; otherwise values[i] is for weight indices[i] */
} sspfw_vector;

/* Revision 2. Where a trained tensor lies among the weights. It comes in arrays, so it never grows. */
typedef struct sspfw_bounds {
    const char *name;
    uint64_t first, count; /* with any padding. On a shard: the part that it has, which may be empty */
} sspfw_bounds;

/* Revision 2. In place of a worker's number. */
#define SSPFW_NOBODY UINT32_MAX

/* ---- The server half ---- */

/* Good until its worker is answered, so read it and its vector before calling `answer`. */
typedef struct sspfw_push {
    uint32_t worker;
    uint32_t steps;
    uint64_t base_version; /* the version from which those steps started */
    uint64_t staleness;    /* the server's version on arrival, less base_version */
    double loss;           /* the mean over its steps */
    const sspfw_vector *vector;
    const float *extras; /* revision 2: the policy's `push_extras` vectors, one after another */
} sspfw_push;

/* What the server knows of one worker. */
typedef struct sspfw_peer {
    uint64_t clock;         /* its pushes so far, whatever their verdict */
    uint32_t left;          /* it has finished, or has yet to join */
    uint32_t waiting;       /* it has pushed, and has had no answer */
    const sspfw_push *push; /* the push that it waits with, if that was accepted; otherwise NULL */

    /* Revision 2, under `choose`. A worker that is neither busy nor waiting is idle. */
    uint32_t busy;         /* it has been started, and has not pushed */
    uint64_t base_version; /* while it is busy: the version that it started from */
} sspfw_peer;

/* The pointer is good for the life of the instance. However often the weights change while one push or
 * departure is handled, that makes one new version. */
typedef struct sspfw_server sspfw_server;
struct sspfw_server {
    uint64_t count; /* of weights. On MPI each of several ranks may run the policy on a part, or on none */
    const float *weights;
    uint64_t version;
    uint32_t workers;   /* that push to this server. A policy sees only them, numbered from 0 */
    uint32_t remaining; /* workers that have joined and not left, those that wait among them */
    uint32_t waiting;   /* workers that wait for an answer; `answer` lowers it at once */

    const sspfw_peer *(*peer)(const sspfw_server *server, uint32_t worker);

    /* One step of the server's optimizer, at `factor` times the scheduled rate. */
    void (*optimize)(sspfw_server *server, const sspfw_vector *gradient, double factor);

    /* The weights, to be changed before the present call returns. The host then restores the frozen ones. */
    float *(*edit)(sspfw_server *server);

    /* Lets a waiting worker go on. It gets the server's weights as they are when the present call returns;
     * or, if `weights` is not NULL, those in their place. */
    void (*answer)(sspfw_server *server, uint32_t worker, const float *weights);

    /* Lets a waiting worker go on with the weights that it has. Not under SSPFW_POLICY_SPARSE. Under `choose`
     * it makes the worker idle, and takes the place of `answer`. */
    void (*dismiss)(sspfw_server *server, uint32_t worker);

    /* Ends the run as converged. Workers push what they have, and leave. */
    void (*stop)(sspfw_server *server);

    /* Sums of vectors, dense or sparse. `new_sum`, for `create`, gives an empty one that checkpoints save, or
     * NULL with the instance failed. */
    sspfw_vector *(*new_sum)(sspfw_server *server);
    void (*add)(sspfw_vector *sum, const sspfw_vector *vector, float factor);
    void (*scale)(sspfw_vector *sum, float factor);
    void (*clear)(sspfw_vector *sum);

    /* For `create`: gives the server the optimizer that an SSPFW_PLUGIN option names, at its own constant
     * rate, in place of the config's `optimizer`. */
    int32_t (*use_optimizer)(sspfw_server *server, const sspfw_value *section);

    /* `create` may set this to the highest staleness that the policy accepts, for the statistics. -1 for
     * none. */
    int64_t bound;

    /* ---- Revision 2 ---- */

    double rate; /* the scheduled learning rate of this version */
    const sspfw_bounds *tensors;
    uint64_t tensor_count;

    /* A worker's training rows, and its batches in one pass over them. Both are 0 for a worker plugin. */
    uint64_t (*rows)(const sspfw_server *server, uint32_t worker);
    uint64_t (*batches)(const sspfw_server *server, uint32_t worker);

    /* The policy's `answer_extras` vectors, one after another. They start as zeros, checkpoints save them,
     * and every answer carries them. */
    float *extras;

    /* `push` may set this to the weight of its push in the mean of the buffers. It is 1 before each call. */
    double buffer_weight;

    /* Adds a value to the metric at that position in the policy's `metrics`. Of several shards, only the
     * first one's reports count. */
    void (*report)(sspfw_server *server, uint32_t metric, double value);

    /* For a policy with `timer`: the seconds of training at the present event, and when to call `timer`.
     * There is one timer. Setting it replaces the time that it had, and INFINITY cancels it. */
    double time;
    void (*set_timer)(sspfw_server *server, double time);

    /* The rest is for a policy with `choose`. */
    uint32_t busy; /* workers that are busy */

    /* Draws uniformly, by the run's seed, one of the workers that `start` would start; or SSPFW_NOBODY. */
    uint32_t (*draw)(sspfw_server *server);

    /* Has an idle worker take `steps` steps, or as many as are left of `train.steps`, and push. It gets the
     * weights as they are when the present call returns, or a little later if it must wait for abandoned
     * work to end. Returns 0, and does nothing, if the worker is SSPFW_NOBODY or offline, or no steps are
     * left. */
    uint32_t (*start)(sspfw_server *server, uint32_t worker, uint64_t steps);

    /* Makes a busy worker idle. Its work is dropped and not counted, and its batches are not repeated. */
    void (*abandon)(sspfw_server *server, uint32_t worker);

    /* The workers that are busy or waiting, in rising order and ending with SSPFW_NOBODY. The list stays as
     * it is until the next call of `active`. */
    const uint32_t *(*active)(sspfw_server *server);
};

/* ---- The worker half ---- */

/* The pointer is good for the life of the instance, but its vectors may move between calls. All have `count`
 * floats. Under SSPFW_POLICY_SPARSE they may cover only the weights that the present push touches. */
typedef struct sspfw_local sspfw_local;
struct sspfw_local {
    uint32_t worker;
    uint32_t workers;
    uint32_t steps_per_push; /* 1, unless `create_worker` changes it: the most steps in one push */
    uint32_t steps;          /* in this push so far, not counting those skipped for a NaN or an infinity */

    uint64_t count;
    float *weights;        /* where the next step is taken. Each push starts from the newest answer */
    const float *gradient; /* of the latest step */

    double base_rate;   /* the optimizer's `lr` */
    double rate_factor; /* the scheduled rate at this push's base version, over base_rate */

    /* `accumulate` adds the latest gradient to `total`, which is NULL until then. In `begin`, `total` is
     * still that of the push before. */
    void (*accumulate)(sspfw_local *local);
    float *total;

    /* Under SSPFW_POLICY_LOCAL_OPTIMIZER: one step of this worker's optimizer on `weights`. */
    void (*optimize)(sspfw_local *local);

    /* Revision 2. A plain SGD step: weights -= rate * gradient, with each tensor's `lr_factor` from
     * `train.groups`. A policy that takes steps on `weights` by itself cannot be used with such factors. */
    void (*descend)(sspfw_local *local, const float *gradient, double rate);

    /* Revision 2, from here on. */

    /* For `step`: the latest gradient, to be changed before `optimize` or `accumulate`. */
    float *(*edit_gradient)(sspfw_local *local);

    /* Under SSPFW_POLICY_LOCAL_OPTIMIZER: makes this worker's optimizer forget its steps so far. */
    void (*reset_optimizer)(sspfw_local *local);

    /* As in sspfw_server. There are no tensors under SSPFW_POLICY_SPARSE. */
    void (*report)(sspfw_local *local, uint32_t metric, double value);
    uint64_t rows, batches;
    const sspfw_bounds *tensors;
    uint64_t tensor_count;

    /* Each has the policy's number of vectors, one after another. */
    const float *answer_extras; /* from the newest answer */
    float *push_extras;         /* for `pack` to fill in */
    float *own_vectors;         /* as this worker left them at its last push, and zeros at first */
};

/* sspfw_policy.flags */
enum {
    /* Pushes may be sparse: the server half hands vectors only to `optimize` and `add`, and the worker half
     * keeps none from one push to the next. */
    SSPFW_POLICY_SPARSE = 1,

    /* The config's `optimizer` is each worker's own, and the server has none unless it calls `use_optimizer`.
     */
    SSPFW_POLICY_LOCAL_OPTIMIZER = 2,

    /* Workers compute while they wait. The next push begins as soon as one is sent, from the answer before.
     */
    SSPFW_POLICY_OVERLAP = 4,

    /* A push holds weights, not a change to them, so `compression` is refused. */
    SSPFW_POLICY_PUSHES_WEIGHTS = 8,

    /* The server half needs all of a vector at once, to take its norm for instance, so shards are refused.
     * Without this flag, nothing that it decides may depend on the values in a vector. */
    SSPFW_POLICY_WHOLE_VECTORS = 16
};

typedef struct sspfw_policy {
    const char *help;
    const sspfw_option *options;
    uint64_t size;        /* of the server half's `self` */
    uint64_t worker_size; /* of each worker half's `self` */
    uint32_t flags;
    const char *optimizer; /* optional YAML, for configs with no `optimizer` section */

    /* Optional. */
    int32_t (*create)(void *self, const sspfw_host *host, sspfw_server *server);

    /* Optional. A worker is given the present weights to start from: each is at first, and some are on
     * resuming. */
    void (*join)(void *self, sspfw_server *server, uint32_t worker);

    /* Optional. A worker plugin that pushes here is given the present weights between its pushes, because it
     * pulled. Do not change them here. */
    void (*pull)(void *self, sspfw_server *server, uint32_t worker);

    /* Judges a push, and returns SSPFW_ACCEPTED or SSPFW_REJECTED. One with a NaN or an infinity in every
     * step never comes here, but it is a turn all the same. */
    int32_t (*push)(void *self, sspfw_server *server, const sspfw_push *push);

    /* Optional. Called when `worker` has pushed, whatever the verdict, and when it has left. Answers those
     * that may go on. Without it, each push is answered at once. */
    void (*turn)(void *self, sspfw_server *server, uint32_t worker);

    /* Optional. All have left: applies what is still queued. */
    void (*finish)(void *self, sspfw_server *server);

    /* The worker half. Each is optional; with none, a push is the gradient of one step. */
    int32_t (*create_worker)(void *self, const sspfw_host *host, sspfw_local *local);

    /* A push begins, and local->weights has the newest answer. */
    void (*begin)(void *self, sspfw_local *local);

    /* A step gave a finite gradient. */
    void (*step)(void *self, sspfw_local *local);

    /* Returns the local->count floats to push; without it, the latest gradient. They must stay as they are
     * until the next `begin`. Not called if no step was finite. */
    const float *(*pack)(void *self, sspfw_local *local);

    /* Asked when this push has at least one step and room for another. Returns 1 if it is to have no more: it
     * is then sent, as soon as the worker is not `waiting` for an answer. Without it, a push is filled. */
    uint32_t (*ready)(const void *self, const sspfw_local *local, uint32_t waiting);

    /* ---- Revision 2. Each is optional. ---- */

    /* The names of up to 16 metrics that either half reports, ending with NULL. metrics.csv has their means.
     */
    const char *const *metrics;

    /* Vectors of `count` floats that travel with each answer and with each push, and count as bytes. They are
     * never compressed. Not with SSPFW_POLICY_SPARSE, SSPFW_POLICY_OVERLAP or worker plugins. */
    uint32_t answer_extras, push_extras;

    /* The time given to `set_timer` has come. */
    void (*timer)(void *self, sspfw_server *server);

    /* Starts workers. It is called at the start, after each call of `turn` or `timer` once any new version is
     * made, when a worker may have come online, and at other times. With it:
     *  - `turn` is called when a worker has pushed, and when a busy one has gone offline and so is idle.
     *    Without `turn`, each push is dismissed at once. `join` and `pull` are not called.
     *  - An instance of the worker half serves another worker in each push. Its optimizer and its memory from
     *    host->keep are zeroed in between, and the host sets `steps_per_push`.
     *  - `finish` is called only if the run ends by `train.steps`.
     *  - SSPFW_POLICY_SPARSE and SSPFW_POLICY_OVERLAP are refused. */
    void (*choose)(void *self, sspfw_server *server);

    /* With `choose`: the most workers that are busy or waiting at once; by default, all. Memory follows it.
     */
    uint32_t (*max_active)(const sspfw_host *host, uint32_t workers);

    /* With `choose`: vectors of `count` floats that each worker has for itself, once it has pushed. They do
     * not count as bytes. */
    uint32_t own_vectors;
} sspfw_policy;

#define SSPFW_POLICY(table) SSPFW_DEFINE_PLUGIN(SSPFW_KIND_POLICY, sspfw_policy, table)

/* ---- Pieces that policies have in common ---- */

/* A `push` for policies that act later, in `turn`. */
static inline int32_t sspfw_accept(void *self, sspfw_server *server, const sspfw_push *push) {
    (void)self, (void)server, (void)push;
    return SSPFW_ACCEPTED;
}

/* Synchronous rounds; call it from `turn`. Once every remaining worker has pushed, the optimizer takes a step
 * on the mean of their pushes, summed in worker order, and all are answered. `sum` is scratch. */
static inline void sspfw_round(sspfw_server *server, sspfw_vector *sum) {
    if (server->waiting == 0 || server->waiting < server->remaining)
        return;
    uint32_t pushes = 0;
    for (uint32_t worker = 0; worker < server->workers; worker++)
        pushes += server->peer(server, worker)->push != NULL;
    server->clear(sum);
    for (uint32_t worker = 0; worker < server->workers; worker++) {
        const sspfw_peer *peer = server->peer(server, worker);
        if (peer->push)
            server->add(sum, peer->push->vector, 1.0F / (float)pushes);
        if (peer->waiting)
            server->answer(server, worker, NULL);
    }
    if (pushes > 0)
        server->optimize(server, sum, 1);
}

/* A `step` and a `pack` for workers that train with their own optimizer, and push their weights. */
static inline void sspfw_step_locally(void *self, sspfw_local *local) {
    (void)self;
    local->optimize(local);
}

static inline const float *sspfw_pack_weights(void *self, sspfw_local *local) {
    (void)self;
    return local->weights;
}

/* A `pack` for workers that `accumulate`. */
static inline const float *sspfw_pack_total(void *self, sspfw_local *local) {
    (void)self;
    return local->total;
}

/* y += factor * x */
SSPFW_VECTORIZED static inline void sspfw_add_scaled(float *y, const float *x, float factor, uint64_t count) {
    for (uint64_t i = 0; i < count; i++)
        y[i] += factor * x[i];
}

#endif
