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

enum divergence {
    DIVERGED_NOT,
    DIVERGED_WEIGHTS,
    DIVERGED_STREAK,
    DIVERGED_MOSTLY
};

/* What the server keeps for one worker that pushes. */
struct seat {
    _Alignas(64) sspfw_peer peer;
    sspfw_push push;
    const struct request *asked;
    struct answer *reply;
    uint32_t worker;        /* its number among all */
    bool reply_has_weights; /* the policy gave its own, or none */
    bool accepted;          /* its last push */
    uint64_t steps, invalid_steps, rejected_steps, pushes[VERDICT_KINDS];
    uint64_t bytes_pushed, bytes_pulled;
    struct histogram staleness;
};

/* Start it as {0}. Must not move once created. */
struct server {
    sspfw_server face; /* first, so that a policy's calls find the server from it */
    const struct server_spec *spec;
    struct roll *due;
    struct arena arena;
    struct instance policy;
    struct optimizer rule;
    double own_rate;   /* of the policy's own optimizer; negative if the schedule rules */
    struct slice part; /* of the weights, which is this server's */
    bool leads;
    struct parameters values; /* the leader has room for all weights, to gather the others' parts into */
    struct seat *seats; /* one more than pushers: the last has the statistics of those from before a resume */
    sspfw_vector **sums;
    uint64_t sum_count, sum_capacity;
    double *buffer_sums;

    /* The last values that were seen to be finite: the job's first ones, or a copy in `spare`. */
    struct parameters sound, spare;
    uint64_t sound_version;

    /* The values to save in place of those: the best, those that reached the target, or a worker's choice. */
    bool has_kept;
    struct parameters kept;
    uint64_t kept_version;

    uint64_t pulls, renewals; /* the latter brought weights */
    uint64_t bytes_pulled;    /* by those */

    enum divergence diverged;
    bool stopped; /* by the policy */
    struct error error;

    /* What changes with every push shares one cache line. */
    _Alignas(64) uint64_t steps;
    uint64_t samples;
    uint64_t unchecked; /* floats pushed since `sound` was taken */
    double rate;
    uint32_t buffer_pushes;
    bool changed;
    bool inspection_due;
};

/* `rank` is one that hosts it, or ALONE. Workers that may go on will join `due`. */
bool server_create(struct server *made, const struct server_spec *spec, uint32_t rank, struct roll *due,
                   struct error *error);

/* Adds one seat's statistics to another's. */
void seat_add(struct seat *total, const struct seat *other);

/* Seats a worker with no request from it. */
bool server_admit(struct server *hub, uint32_t place, struct error *error);

/* As station_handle and station_answer_due. `place` is the worker's seat, or NONE if it only pulls. */
bool server_handle(struct server *hub, uint32_t place, const struct request *asked, struct answer *reply,
                   enum verdict *judged, struct error *error);
void server_answer(struct server *hub, uint32_t place, const struct request *asked, struct answer *reply);

void server_keep(struct server *hub, const struct parameters *values, uint64_t version);

/* Looks at all the weights, when `inspection_due` says so or at any other time. If they are not finite, the
 * run has diverged. */
void server_inspect(struct server *hub);

/* All workers have left. */
bool server_finish(struct server *hub, struct error *error);

void server_destroy(struct server *hub);

#endif
