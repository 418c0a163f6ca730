/* The server: a state machine that handles one request at a time. It never waits and reads no clock, so the
 * order of requests decides all that it does. */
#ifndef CORE_ENGINE_SERVER_H
#define CORE_ENGINE_SERVER_H

#include "core/engine/job.h"
#include "core/engine/message.h"
#include "core/engine/optimizer.h"
#include "core/engine/staleness.h"
#include "core/store/tables.h"

/* Steps that a worker may take in a row with no finite gradient, before the run counts as diverged. */
enum {
    MAX_INVALID_STREAK = 20
};

typedef enum {
    DIVERGED_NOT,
    DIVERGED_WEIGHTS,
    DIVERGED_STREAK,
    DIVERGED_MOSTLY
} divergence;

/* What the server keeps for one worker. */
typedef struct {
    _Alignas(64) sspfw_peer peer;
    sspfw_push push;
    const request *asked;
    answer *reply;
    bool reply_has_weights; /* the policy gave its own, or none */
    bool joining;           /* its REQUEST_JOIN is expected */
    bool converged;         /* it left because it reached the tolerance */
    uint64_t requests;      /* handled */
    uint64_t allowance;
    uint64_t steps, invalid_steps, rejected_steps, pushes[VERDICT_KINDS];
    uint64_t bytes_pushed, bytes_pulled;
    histogram staleness;
} seat;

/* Start it as {0}. Must not move once created. */
typedef struct {
    sspfw_server face; /* first, so that a policy's calls find the server from it */
    const job *work;
    arena memory;
    instance policy;
    optimizer rule;
    double own_rate;   /* of the policy's own optimizer; negative if the schedule rules */
    slice part;        /* of the weights, which is this server's */
    parameters values; /* the first shard has room for all weights, to gather the others' parts into */
    seat *seats;       /* one more than workers: the last has the statistics of those from before a resume */
    sspfw_vector **sums;
    uint64_t sum_count, sum_capacity;
    uint32_t *answered; /* workers whose answers are due; the executor takes them and resets the count */
    double *buffer_sums;

    /* The last values that were seen to be finite: the job's first ones, or a copy in `spare`. */
    parameters sound, spare;
    uint64_t sound_version;

    divergence diverged;
    bool stopped;       /* by the policy */
    uint32_t converged; /* workers that left because they reached the tolerance */
    failure error;

    /* What changes with every push shares one cache line. */
    _Alignas(64) uint64_t steps;
    uint64_t samples;
    uint64_t granted;   /* of `train.steps` */
    uint64_t unchecked; /* floats pushed since `sound` was taken */
    double rate;
    uint32_t answered_count, buffer_pushes;
    bool changed;
    bool inspection_due;
} server;

bool server_create(server *made, const job *work, failure *error);
bool server_create_shard(server *made, const job *work, slice part, failure *error);

/* Adds one seat's statistics to another's. */
void seat_add(seat *total, const seat *other);

/* Handles a request. The workers that may now go on join `answered`, this one perhaps not among them. `asked`
 * and `reply` must stay until it is. `judged` gets a push's verdict. */
bool server_handle(server *hub, const request *asked, answer *reply, verdict *judged, failure *error);

/* Writes the answer of a worker in `answered`. Call it before the next request is handled. */
void server_answer(server *hub, uint32_t worker);

/* Looks at all the weights, when `inspection_due` says so or at any other time. If they are not finite, the
 * run has diverged. */
void server_inspect(server *hub);

/* All workers have left. */
bool server_finish(server *hub, failure *error);

void server_destroy(server *hub);

#endif
