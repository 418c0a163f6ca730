/* Saving the engine's state machines in a checkpoint, and loading them from one. `how` is NULL when saving.
 * What is loaded into must be newly created. */
#ifndef CORE_ENGINE_STATE_H
#define CORE_ENGINE_STATE_H

#include "core/engine/monitor.h"
#include "core/engine/resumption.h"
#include "core/engine/wire.h"
#include "core/engine/worker.h"

/* Where the server and a worker stood with each other. Both sides load it. */
typedef struct {
    uint64_t clock, steps, requests, allowance;
    uint32_t left, waiting, accepted, converged;
} standing;

standing standing_load(checkpoint *state, uint32_t index);

/* Whether that worker starts with a REQUEST_JOIN. */
static inline bool standing_joins(const standing *was, const resumption *how) {
    return was->left ? how->reopened && !was->converged : how->lost;
}

/* Whether that worker had been told that `train.steps` was spent, and now gets one more step. Otherwise it
 * would leave with no push, and so never hear of the larger budget. */
static inline bool standing_gains_step(const standing *was, const resumption *how, uint32_t index) {
    return !was->left && !was->waiting && !how->lost && was->allowance <= was->steps &&
           index < how->added_steps;
}

/* Shards after the first save only their part of each vector, to be added to the first one's with
 * checkpoint_merge. */
void server_archive(server *hub, checkpoint *state, const resumption *how);

/* After loading, each seat that waits must be given its request, and a place for the answer. */
void server_reseat(server *hub, uint32_t index, const request *asked, answer *reply);

/* `held` takes the worker's open request when loading. Returns whether its answer was written and not yet
 * received. */
bool worker_archive(worker *self, inbox *held, checkpoint *state, const resumption *how);

/* Loads a worker's open request, whole. */
void request_load(inbox *box, arena *memory, checkpoint *state, const job *work, uint32_t index);

void monitor_archive(monitor *watch, const layout *plan, checkpoint *state);

void parameters_archive(const parameters *values, const layout *plan, archive *part);

#endif
