/* A server: one model's weights, with the policy and the optimizer that change them. The policy
 * (sspfw/policy.h) gives each push a verdict, and says when its worker is answered. A `pusher` is a worker's
 * number among those that push to this server, which is how the policy knows the worker. */
#pragma once

#include "core/base/prefetch.h"
#include "core/engine/job/placement.h"
#include "core/engine/server/divergence.h"
#include "core/engine/server/metrics.h"
#include "core/engine/server/statistics.h"
#include "core/model/optimizer.h"
#include "core/model/spare_copy.h"

/* A worker, as a server that it pushes to knows it. */
struct server_worker {
    _Alignas(64) sspfw_peer peer;    /* what the policy sees of the worker */
    sspfw_push push;                 /* what the policy sees of the latest push */
    const struct request *request;   /* the open request */
    struct answer *answer;           /* where the answer to it goes */
    struct participant *participant; /* under a policy that chooses: whose work this slot has, or NULL */
    uint32_t index;                  /* the worker's number in the job */
    bool policy_chose_weights;       /* the policy has answered with weights of its choice, or with none */
    bool accepted;                   /* the policy accepted the latest push */
    struct push_statistics statistics;
};

/* Zero-initialize it. Must not move once created. */
struct server {
    sspfw_server abi; /* first, so that the policy's calls can cast it to the server */
    const struct server_spec *spec;
    struct ready_list *ready, *abandoned; /* the dispatcher's lists */
    struct metric_totals *metrics;        /* the policy's part of dispatcher.metrics */
    struct population *population;        /* NULL unless the policy chooses */
    double timer;                         /* when the policy's timer runs out, or infinity */
    struct arena arena;
    struct instance policy;
    struct optimizer optimizer;
    double own_rate;    /* of an optimizer from `use_optimizer`; negative if the schedule sets the rate */
    struct slice slice; /* the weights that this process updates */
    bool is_leader;
    struct slice held; /* those in `values`: `slice` or, on the leader, all of a model that it gathers */
    struct parameters values;
    struct group_map groups, frozen_weights; /* of the slice */
    struct spare_copy last_finite;
    struct server_worker *workers; /* by pusher number */
    sspfw_vector **accumulators;   /* those that the policy has made, for checkpoints */
    uint64_t accumulator_count, accumulator_capacity;
    struct group_span frozen; /* the start of a walk over the slice, to find its frozen weights */
    float *unedited;          /* with frozen weights: those of the slice, while the policy has it to edit */
    bool edited;              /* the policy has called `edit` during this request */
    double *buffer_sums;      /* of the accepted pushes' buffers. Their mean goes into the next version */

    /* Values to save in place of the last: the best, those that met the target, or a plugin's choice. */
    bool has_chosen;
    struct spare_copy chosen;
    uint64_t chosen_version;

    struct push_statistics former_workers; /* from before a resume with another number of workers */
    uint64_t pulls, pulls_with_weights, bytes_pulled; /* of REQUEST_PULL alone */
    uint64_t bytes_sent;                              /* all bytes pushed and pulled so far */
    bool stopped;                                     /* the policy has called `stop` */
    struct error error;                               /* from a call that the policy made */

    /* The members that change with every push share one cache line. */
    _Alignas(64) uint64_t steps; /* in all pushes so far, whatever their verdict */
    uint64_t samples;            /* rows in the batches of those steps */
    double buffer_weight;        /* of the pushes in `buffer_sums` together */
    uint32_t buffer_pushes;      /* pushes in `buffer_sums` */
    bool changed;                /* the weights have changed during this request, so a new version follows */
    struct divergence divergence;
};

/* `rank` hosts the server, or is SINGLE_PROCESS. Set the members that are the dispatcher's first. */
bool server_create(struct server *server, const struct server_spec *spec, uint32_t rank, struct error *error);

/* Lets a worker join without a request. */
bool server_admit(struct server *server, uint32_t pusher, struct error *error);

/* Runs the policy on a request, and makes at most one new version. The workers that the policy answers are
 * added to `ready`. `pusher` is NONE for a worker that only pulls. */
bool server_handle(struct server *server, uint32_t pusher, const struct request *request,
                   struct answer *answer, enum verdict *verdict, struct error *error);

/* As server_handle, for a notice. */
bool server_notify(struct server *server, struct notice notice, struct error *error);

/* Whether the server has the version at which `train.rounds` ends the run. */
static inline bool server_has_last_version(const struct server *server) {
    return server->abi.version >= job_rounds(server->spec);
}

/* Writes the answer of a worker in `ready`. This is a second call so that the answer has the new version. */
void server_answer(struct server *server, uint32_t pusher, const struct request *request,
                   struct answer *answer);

/* What the leader has the shards do between two requests, each to the weights that it holds. */
enum shard_command {
    SHARD_FINISH,         /* server_finish */
    SHARD_CHECK,          /* report `not_finite` */
    SHARD_MEASURE,        /* report `squares` */
    SHARD_KEEP_FINITE,    /* copy the weights to `last_finite` */
    SHARD_CHOOSE,         /* copy the weights to `chosen` */
    SHARD_RESTORE_FINITE, /* at the end of the run: overwrite the weights with `last_finite` */
    SHARD_RESTORE_CHOSEN  /* the same with `chosen`, and report `changed` */
};

/* The result of a shard_command, summed over the shards. */
struct shard_report {
    double squares; /* of the trained weights */
    uint32_t not_finite, changed;
};

/* From shard.c. server_choose makes a copy of `values` the chosen ones. */
bool server_command(struct server *server, enum shard_command command, struct shard_report *report,
                    struct error *error);
bool server_choose(struct server *server, const struct parameters *values, uint64_t version,
                   struct error *error);
bool server_create_copy(struct server *server, struct spare_copy *copy, struct error *error);

/* Whether this shard has its part of the last finite and of the chosen values. */
static inline bool server_keeps_copies(const struct server *server) {
    return server->is_leader || server_is_spread(server->spec);
}

/* The sum over all workers. Free its histogram. */
struct push_statistics server_statistics(const struct server *server);

/* For when the run is over: calls the policy's `finish`, unless work under way is being dropped. */
bool server_finish(struct server *server, struct error *error);

/* Prefetches what a push writes. */
static inline void server_prefetch(const struct server *server) {
    prefetch(&server->abi, 1);
    prefetch(&server->steps, 1);
    prefetch(&server->optimizer.steps, 1);
    prefetch(server->values.weights, server->slice.count * sizeof(float));
    for (uint32_t slot = 0; slot < server->optimizer.setup.slots; slot++)
        prefetch(server->optimizer.slots[slot], server->slice.count * sizeof(float));
}

/* Prefetches the sparse weights that a request's answer will have, and the optimizer's state for its push. It
 * reads nothing that handling a request writes, so it may run while another thread handles one. */
void server_prefetch_sparse(const struct server *server, const struct request *request);

void server_destroy(struct server *server);

static inline const sspfw_policy *server_policy(const struct server *server) {
    return &server->spec->policy->as.policy;
}

/* Points what the policy sees of a worker's push at the arrays of its open request. */
static inline void server_attach_request(const struct server *server, struct server_worker *worker) {
    const struct request *request = worker->request;
    worker->push.vector = &request->vector;
    worker->push.extras =
        server->spec->push_extras ? request->extras + server->spec->own_vectors * server->slice.count : NULL;
}

/* From services.c: fills in the calls of server->abi. */
void services_attach(struct server *server);

/* Copies the weights that the request wants, of the `count` in `weights`. */
void copy_weights_to_answer(const struct request *request, const struct answer *answer, const float *weights,
                            uint64_t count);
