/* The dispatcher: the receiving end of all requests in one process. It passes each to its server or queue,
 * knows which workers are present and which wait, and hands out `train.steps`. It never blocks and reads no
 * clock, so the order of requests decides all that it does. */
#pragma once

#include "core/engine/server/queue.h"
#include "core/engine/server/server.h"

/* Zero-initialize it. Must not move once created. */
struct dispatcher {
    const struct job *job;
    struct arena arena;
    bool is_leader;         /* only the leader sees every request, and has the queues and the metrics */
    struct server *servers; /* a server that this rank does not host has no `spec` */
    struct server *main_server;
    struct queue *queues;
    struct metric_totals *metrics;
    struct dispatcher_worker *workers;
    uint32_t unserved;          /* workers whose `unserved` is set */
    uint32_t converged;         /* built-in workers that left because they reached `train.tolerance` */
    uint32_t built_in_finished; /* built-in workers that have left for good */
    bool stopped;               /* a worker plugin or a policy has called `stop` */
    uint32_t stopped_by;        /* the worker that called `stop`, which may still save weights; or NONE */

    /* The members that change with every request share one cache line. */
    _Alignas(64) uint64_t steps; /* that all workers have reported */
    uint64_t samples;            /* rows in the batches of those steps */
    uint64_t granted;            /* steps of `train.steps` that are handed out */
    uint64_t updates;            /* new versions, of all servers together */
    uint32_t remaining;          /* workers that have joined and not left */
    uint32_t waiting;            /* workers that wait for an answer */
    struct ready_list ready;     /* those to be answered after this event */
    struct ready_list abandoned; /* slots whose work has become useless in this event, and should end soon */
};

/* `rank` is a serving rank, or SINGLE_PROCESS. */
bool dispatcher_create(struct dispatcher *dispatcher, const struct job *job, uint32_t rank,
                       struct error *error);

/* Lets the expected plugin workers join, since they send no REQUEST_JOIN. */
bool dispatcher_admit_plugin_workers(struct dispatcher *dispatcher, struct error *error);

/* Handles a request, and adds to `ready` the workers that may now go on. The sender may have to wait, and
 * `request` and `answer` must stay valid until it is ready. A push sets *verdict. */
bool dispatcher_handle(struct dispatcher *dispatcher, const struct request *request, struct answer *answer,
                       enum verdict *verdict, struct error *error);

/* Passes a notice to its server. Workers may then be ready, as after a request. */
bool dispatcher_notify(struct dispatcher *dispatcher, struct notice notice, struct error *error);

/* If the job has timers, call it before each request and notice. The time never goes back. */
void dispatcher_set_time(struct dispatcher *dispatcher, double time);

/* When the first timer runs out, or infinity. `notice`, unless it is NULL, gets the notice for that. */
double dispatcher_next_timer(const struct dispatcher *dispatcher, struct notice *notice);

/* Whether this is the push of an abandoned slot, which counts for nothing. Ask before it is handled. */
static inline bool dispatcher_drops(const struct dispatcher *dispatcher,
                                    const struct request_header *header) {
    const struct server *server = dispatcher->main_server;
    return server->population && header->kind == REQUEST_PUSH && !server->workers[header->worker].participant;
}

/* Empties the lists of ready and of abandoned workers. Call it before each request and notice. */
static inline void dispatcher_begin_event(struct dispatcher *dispatcher) {
    dispatcher->ready.count = dispatcher->abandoned.count = 0;
}

/* Writes the answers of the workers in `ready`. Call it before the next request is handled. */
void dispatcher_answer_ready(struct dispatcher *dispatcher);

/* The first server that has diverged, or NULL. */
const struct server *dispatcher_diverged_server(const struct dispatcher *dispatcher);

/* Whether the job has built-in workers, and all have finished. Plugin workers then stop too. */
static inline bool dispatcher_built_in_finished(const struct dispatcher *dispatcher) {
    return dispatcher->built_in_finished > 0 &&
           dispatcher->built_in_finished == dispatcher->job->settings.built_in_workers;
}

/* Prefetches the records of worker `later`, and what those of worker `soon` point to. It helps only where all
 * workers push to the main server. */
static inline void dispatcher_prefetch(const struct dispatcher *dispatcher, uint32_t soon, uint32_t later) {
    const struct server *server = dispatcher->main_server;
    if (server->spec->pushers < dispatcher->job->settings.workers)
        return;
    const struct histogram *histogram = &server->workers[soon].statistics.staleness;
    prefetch(histogram->cells, histogram->capacity <= 64 ? histogram->capacity * sizeof(uint64_t) : 0);
    prefetch(&server->workers[later], sizeof(struct server_worker));
    prefetch(&dispatcher->workers[later], sizeof(struct dispatcher_worker));
}

void dispatcher_destroy(struct dispatcher *dispatcher);
