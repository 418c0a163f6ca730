/* A server: one model's weights, with the policy and the optimizer that change them. */
#ifndef CORE_ENGINE_SERVER_H
#define CORE_ENGINE_SERVER_H

#include "core/engine/message.h"
#include "core/engine/optimizer.h"
#include "core/engine/placement.h"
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

/* What the server keeps for one worker that pushes. */
typedef struct {
    _Alignas(64) sspfw_peer peer;
    sspfw_push push;
    const request *asked;
    answer *reply;
    uint32_t worker;        /* its number among all */
    bool reply_has_weights; /* the policy gave its own, or none */
    bool accepted;          /* its last push */
    uint64_t steps, invalid_steps, rejected_steps, pushes[VERDICT_KINDS];
    uint64_t bytes_pushed, bytes_pulled;
    histogram staleness;
} seat;

/* Start it as {0}. Must not move once created. */
typedef struct {
    sspfw_server face; /* first, so that a policy's calls find the server from it */
    const server_spec *spec;
    roll *due;
    arena memory;
    instance policy;
    optimizer rule;
    double own_rate; /* of the policy's own optimizer; negative if the schedule rules */
    slice part;      /* of the weights, which is this server's */
    bool leads;
    parameters values; /* the leader has room for all weights, to gather the others' parts into */
    seat *seats;       /* one more than pushers: the last has the statistics of those from before a resume */
    sspfw_vector **sums;
    uint64_t sum_count, sum_capacity;
    double *buffer_sums;

    /* The last values that were seen to be finite: the job's first ones, or a copy in `spare`. */
    parameters sound, spare;
    uint64_t sound_version;

    /* The values to save in place of those: the best, those that reached the target, or a worker's choice. */
    bool has_kept;
    parameters kept;
    uint64_t kept_version;

    uint64_t pulls, renewals; /* the latter brought weights */
    uint64_t bytes_pulled;    /* by those */

    divergence diverged;
    bool stopped; /* by the policy */
    failure error;

    /* What changes with every push shares one cache line. */
    _Alignas(64) uint64_t steps;
    uint64_t samples;
    uint64_t unchecked; /* floats pushed since `sound` was taken */
    double rate;
    uint32_t buffer_pushes;
    bool changed;
    bool inspection_due;
} server;

/* `rank` is one that hosts it, or ALONE. Workers that may go on will join `due`. */
bool server_create(server *made, const server_spec *spec, uint32_t rank, roll *due, failure *error);

/* Adds one seat's statistics to another's. */
void seat_add(seat *total, const seat *other);

/* Seats a worker with no request from it. */
bool server_admit(server *hub, uint32_t place, failure *error);

/* As station_handle and station_answer_due. `place` is the worker's seat, or NONE if it only pulls. */
bool server_handle(server *hub, uint32_t place, const request *asked, answer *reply, verdict *judged,
                   failure *error);
void server_answer(server *hub, uint32_t place, const request *asked, answer *reply);

void server_keep(server *hub, const parameters *values, uint64_t version);

/* Looks at all the weights, when `inspection_due` says so or at any other time. If they are not finite, the
 * run has diverged. */
void server_inspect(server *hub);

/* All workers have left. */
bool server_finish(server *hub, failure *error);

void server_destroy(server *hub);

#endif
