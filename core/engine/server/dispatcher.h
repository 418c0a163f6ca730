/* The dispatcher: the receiving end of all requests in one process. It passes each to its server or queue,
 * knows which workers are present and which wait, and hands out `train.steps`. It never blocks and reads no
 * clock, so the order of requests decides all that it does. */
#pragma once

#include <math.h>

#include "core/engine/server/queue.h"
#include "core/engine/server/server.h"

/* What all workers have reported of one metric. Checkpoints store this struct as it is. */
struct metric_totals {
    uint64_t count, recent_count; /* "recent" is since the last row of metrics.csv */
    double sum, recent_sum, last;
    double shown; /* the recent mean, or the last value under SSPFW_LATEST */
};

/* The metric's cell in the next row of metrics.csv. */
static inline double metric_recent(const struct metric_totals *totals) {
    return totals->recent_count > 0 ? totals->shown : (double)NAN;
}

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
    struct ready_list ready;     /* the caller empties it before each request */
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
    if (server->abi.workers < dispatcher->job->settings.workers)
        return;
    const struct histogram *histogram = &server->workers[soon].statistics.staleness;
    prefetch(histogram->cells, histogram->capacity <= 64 ? histogram->capacity * sizeof(uint64_t) : 0);
    prefetch(&server->workers[later], sizeof(struct server_worker));
    prefetch(&dispatcher->workers[later], sizeof(struct dispatcher_worker));
}

void dispatcher_destroy(struct dispatcher *dispatcher);
