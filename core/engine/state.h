/* Saving the engine's state machines in a checkpoint, and loading them from one. `how` is NULL when saving.
 * What is loaded into must be newly created. A change to what is archived is a new checkpoint format. */
#ifndef CORE_ENGINE_STATE_H
#define CORE_ENGINE_STATE_H

#include "core/engine/monitor.h"
#include "core/engine/resumption.h"
#include "core/engine/wire.h"
#include "core/engine/worker.h"

/* Where the station and a worker stood with each other. Both sides load it. */
struct standing {
    uint64_t steps, requests, allowance;
    uint32_t left, waiting, converged, unused;
};

struct standing standing_load(struct checkpoint *state, uint32_t index);

/* Whether that worker starts by joining. */
static inline bool standing_joins(const struct standing *was, const struct resumption *how) {
    return was->left ? how->reopened && !was->converged : how->lost;
}

/* Whether that worker had been told that `train.steps` was spent, and now gets one more step. Otherwise it
 * would leave with no push, and so never hear of the larger budget. */
static inline bool standing_gains_step(const struct standing *was, const struct resumption *how,
                                       uint32_t index) {
    return !was->left && !was->waiting && !how->lost && was->allowance <= was->steps &&
           index < how->added_steps;
}

/* Ranks after the first save only their part of each vector, to be added to the first one's with
 * checkpoint_merge. */
void station_archive(struct station *post, struct checkpoint *state, const struct resumption *how);

/* After loading, each worker that waits must be given its request, and a place for the answer. False if that
 * is not what it waits with. */
bool station_reseat(struct station *post, const struct request *asked, struct answer *reply);

/* `held` takes the worker's open request when loading. Returns whether its answer was written and not yet
 * received. */
bool worker_archive(struct worker *self, struct inbox *held, struct checkpoint *state,
                    const struct resumption *how);

/* Loads a worker's open request, whole. */
void request_load(struct inbox *box, struct arena *arena, struct checkpoint *state, const struct job *work,
                  uint32_t index);

void monitor_archive(struct monitor *watch, struct checkpoint *state);

/* ---- The parts of those ---- */

void server_archive(struct server *hub, struct checkpoint *state, const struct resumption *how);

/* What a client needs should its worker join again, and what it needs only in the middle of its work. */
void client_archive_lasting(struct client *self, struct archive *part);
void client_archive_push(struct client *self, struct archive *part);

void agent_archive(struct agent *self, struct archive *part);

static inline void floats_archive(float *values, uint64_t count, struct archive *part) {
    archive_bytes(part, values, count * sizeof(float));
}

static inline void parameters_archive(const struct parameters *values, const struct layout *plan,
                                      struct archive *part) {
    floats_archive(values->weights, plan->weights, part);
    floats_archive(values->buffers, plan->buffers, part);
}

void optimizer_archive(struct optimizer *rule, struct archive *part);
void kept_archive(const struct instance *keeper, struct archive *part);

#endif
