/* Saving the engine's state in a checkpoint, and loading it. `resumption` is NULL when saving. An object that
 * is loaded into must be newly created. A change to what is archived is a new checkpoint format. */
#pragma once

#include "core/engine/checkpoint/resumption.h"
#include "core/engine/job/wire.h"
#include "core/engine/server/monitor.h"
#include "core/engine/worker/worker.h"

/* A dispatcher_worker as a checkpoint stores it. The worker's own rank loads it too, to learn which of its
 * requests were handled. */
struct stored_worker {
    uint64_t steps, requests, allowance;
    uint32_t left, waiting, converged, unused;
};

struct stored_worker stored_worker_load(struct checkpoint *checkpoint, uint32_t index);

/* Whether the worker must join again after the resume. */
static inline bool stored_worker_joins(const struct stored_worker *stored,
                                       const struct resumption *resumption) {
    return stored->left ? resumption->budget_changed && !stored->converged : resumption->workers_lost;
}

/* Whether the worker had used up its allowance, and gets one more step now that `train.steps` is larger.
 * Otherwise it would leave without a push, and so never get an answer with a new allowance. */
static inline bool stored_worker_gains_step(const struct stored_worker *stored,
                                            const struct resumption *resumption, uint32_t index) {
    return !stored->left && !stored->waiting && !resumption->workers_lost &&
           stored->allowance <= stored->steps && index < resumption->added_steps;
}

/* A follower saves only its slice of each vector, which the leader appends with checkpoint_merge. */
void dispatcher_archive(struct dispatcher *dispatcher, struct checkpoint *checkpoint,
                        const struct resumption *resumption);

/* After loading, each waiting worker must be given its request and its answer's memory. False if the loaded
 * state does not wait for such a request. */
bool dispatcher_restore_request(struct dispatcher *dispatcher, const struct request *request,
                                struct answer *answer);

void worker_save(struct worker *worker, struct checkpoint *checkpoint);

/* Returns whether the worker's answer was written and not yet received. */
bool worker_load(struct worker *worker, struct checkpoint *checkpoint, const struct resumption *resumption);

/* A worker on its way between two processes: the bytes of a checkpoint that has only it, in `arena`. */
struct span worker_encode(struct worker *worker, struct arena *arena);

/* Loads those bytes into a newly created worker. False if they are damaged, or are not of a worker that has
 * made the `handled` requests and perhaps one more, which is then unsent. */
bool worker_decode(struct worker *worker, struct span bytes, uint64_t handled);

/* Loads a worker's open request, with the slices of all ranks. */
void request_load(struct received_request *received, struct arena *arena, struct checkpoint *checkpoint,
                  const struct job *job, uint32_t index);

void monitor_archive(struct monitor *monitor, struct checkpoint *checkpoint);

/* ---- Used only within this folder ---- */

void server_archive(struct server *server, struct checkpoint *checkpoint,
                    const struct resumption *resumption);

/* Call it after the server's workers have been archived. */
void population_archive(struct server *server, struct checkpoint *checkpoint,
                        const struct resumption *resumption);
void statistics_archive(struct push_statistics *statistics, struct archive *part);

/* What a client keeps if its worker joins again, and the state of the push under way. */
void client_archive_persistent(struct client *client, struct archive *part);
void client_archive_push(struct client *client, struct archive *part);

void plugin_worker_archive(struct plugin_worker *worker, struct archive *part);

static inline void floats_archive(float *values, uint64_t count, struct archive *part) {
    archive_array(part, values, count * sizeof(float));
}

static inline void parameters_archive(const struct parameters *values, const struct layout *layout,
                                      struct archive *part) {
    floats_archive(values->weights, layout->weights, part);
    floats_archive(values->buffers, layout->buffers, part);
}

void optimizer_archive(struct optimizer *optimizer, struct archive *part);
void saved_memory_archive(const struct instance *instance, struct archive *part);
