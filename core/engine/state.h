/* Saving the engine's state machines in a checkpoint, and loading them from one. `how` is NULL when saving.
 * What is loaded into must be newly created. A change to what is archived is a new checkpoint format. */
#ifndef CORE_ENGINE_STATE_H
#define CORE_ENGINE_STATE_H

#include "core/engine/monitor.h"
#include "core/engine/resumption.h"
#include "core/engine/wire.h"
#include "core/engine/worker.h"

/* Where the station and a worker stood with each other. Both sides load it. */
typedef struct {
    uint64_t steps, requests, allowance;
    uint32_t left, waiting, converged, unused;
} standing;

standing standing_load(checkpoint *state, uint32_t index);

/* Whether that worker starts by joining. */
static inline bool standing_joins(const standing *was, const resumption *how) {
    return was->left ? how->reopened && !was->converged : how->lost;
}

/* Whether that worker had been told that `train.steps` was spent, and now gets one more step. Otherwise it
 * would leave with no push, and so never hear of the larger budget. */
static inline bool standing_gains_step(const standing *was, const resumption *how, uint32_t index) {
    return !was->left && !was->waiting && !how->lost && was->allowance <= was->steps &&
           index < how->added_steps;
}

/* Ranks after the first save only their part of each vector, to be added to the first one's with
 * checkpoint_merge. */
void station_archive(station *post, checkpoint *state, const resumption *how);

/* After loading, each worker that waits must be given its request, and a place for the answer. False if that
 * is not what it waits with. */
bool station_reseat(station *post, const request *asked, answer *reply);

/* `held` takes the worker's open request when loading. Returns whether its answer was written and not yet
 * received. */
bool worker_archive(worker *self, inbox *held, checkpoint *state, const resumption *how);

/* Loads a worker's open request, whole. */
void request_load(inbox *box, arena *memory, checkpoint *state, const job *work, uint32_t index);

void monitor_archive(monitor *watch, checkpoint *state);

/* ---- The parts of those ---- */

void server_archive(server *hub, checkpoint *state, const resumption *how);

/* What a client needs should its worker join again, and what it needs only in the middle of its work. */
void client_archive_lasting(client *self, archive *part);
void client_archive_push(client *self, archive *part);

void agent_archive(agent *self, archive *part);

static inline void floats_archive(float *values, uint64_t count, archive *part) {
    archive_bytes(part, values, count * sizeof(float));
}

static inline void parameters_archive(const parameters *values, const layout *plan, archive *part) {
    floats_archive(values->weights, plan->weights, part);
    floats_archive(values->buffers, plan->buffers, part);
}

void optimizer_archive(optimizer *rule, archive *part);
void kept_archive(const instance *keeper, archive *part);

#endif
