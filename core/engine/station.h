/* The station: all that answers requests in one process. It has the servers, the queues and the metrics,
 * knows who is there and who waits, and hands out `train.steps`. It never waits and reads no clock, so the
 * order of requests decides all that it does. */
#ifndef CORE_ENGINE_STATION_H
#define CORE_ENGINE_STATION_H

#include "core/engine/queue.h"
#include "core/engine/server.h"

/* What it keeps for one worker. */
struct desk {
    _Alignas(64) const struct request *asked;
    struct answer *reply;
    const struct role_spec *role;
    uint64_t steps, allowance;
    uint64_t requests; /* handled */
    bool left;         /* or has yet to join */
    bool waiting;
    bool joining; /* it is expected */
    bool converged;
};

/* What all workers have reported of one metric. Checkpoints store it as it is. */
struct gauge {
    uint64_t count, recent_count; /* the recent ones are for the next row of metrics.csv */
    double sum, recent_sum, last;
    double shown; /* the mean or the last of the recent ones, or of those in the row before */
};

/* Start it as {0}. Must not move once created. */
struct station {
    const struct job *work;
    struct arena arena;
    bool leads;             /* only then does it see every request, and have the queues and the metrics */
    struct server *servers; /* one that this rank does not host has no `spec` */
    struct server *main;
    struct queue *queues;
    struct waiter *waiters;
    struct gauge *gauges;
    struct desk *desks;
    uint32_t converged;        /* built-in workers that left because they reached the tolerance */
    uint32_t trainers_through; /* built-in workers that have left for good */
    bool stopped;              /* by a worker or a policy */
    uint32_t stopper;          /* that worker, whose saves still count; or NONE */

    /* What changes with every request shares one cache line. */
    _Alignas(64) uint64_t steps;
    uint64_t samples;
    uint64_t granted; /* of `train.steps` */
    uint64_t updates; /* of all servers */
    uint32_t remaining, waiting;
    struct roll due; /* the executor takes them, and resets the count */
};

/* `rank` is one that serves, or ALONE. */
bool station_create(struct station *made, const struct job *work, uint32_t rank, struct error *error);

/* Seats the expected workers that have a plugin. They send no REQUEST_JOIN. */
bool station_admit(struct station *self, struct error *error);

/* Handles a request. The workers that may now go on join `due`, this one perhaps not among them. `asked` and
 * `reply` must stay until it is. `judged` gets a push's verdict. */
bool station_handle(struct station *self, const struct request *asked, struct answer *reply,
                    enum verdict *judged, struct error *error);

/* Writes the answers of the workers in `due`. Call it before the next request is handled. */
void station_answer_due(struct station *self);

/* The first server that has diverged, or NULL. */
const struct server *station_diverged(const struct station *self);

/* Whether those that are still there are worker plugins, and the built-in workers have finished. */
static inline bool station_is_through(const struct station *self) {
    return self->trainers_through > 0 && self->trainers_through == self->work->set.trainers;
}

void station_destroy(struct station *self);

#endif
