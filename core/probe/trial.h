/* A trial: a short run on the real engine, on one thread and with no files, in an order set by a seed. */
#pragma once

#include "core/engine/job/wire.h"
#include "core/engine/server/dispatcher.h"
#include "core/engine/worker/thread_context.h"

/* A move is one worker's step, its request, or the arrival of its answer; or a notice. */
struct trial_plan {
    uint64_t seed;
    uint64_t moves;            /* workers are told to stop after this many moves; 0 for no limit */
    uint64_t checkpoint_every; /* the mean number of moves between a save and load and the next; 0 for none */

    /* The rest apply only to a stub job. */
    uint64_t pushes; /* each worker's budget */
    bool departures; /* some workers leave early: at once, or in the middle of a push */
    bool invalid;    /* some steps and some whole pushes have a NaN */
    bool churn;      /* under a policy that chooses, workers come and go */
    bool replicated; /* shard replicas get every request too, and must act the same */
};

struct trial_result {
    uint64_t hash;  /* a hash of all servers' last weights and of the metrics */
    uint64_t moves; /* the moves made before the workers were told to stop */
};

/* Fails on a deadlock, a write out of bounds, weights that are not finite, or a plugin's own failure. */
bool trial_run(const struct job *job, const struct trial_plan *plan, struct trial_result *result,
               struct error *error);

/* Makes a stub job: a real server's policy and optimizer with a tiny model. It has two shards and, with
 * `sparse`, sparse pushes, each if the policy allows it. Fails if the policy refuses this many workers.
 * Destroy the job whatever the result. */
bool stub_job_create(struct job *job, const struct server_spec *real, uint32_t workers, bool sparse,
                     struct error *error);

/* Sets whether the next steps of a stub job on this context give a NaN. */
void stub_set_invalid(struct thread_context *context, bool invalid);

#define REPLICA_RANKS 2

/* Shard replicas are the dispatchers of two ranks, in this process. Each gets its part of every request that
 * a dispatcher with all the weights gets, and must act just as that one does. Start it as {0}, and do not
 * move it once created. */
struct shard_replicas {
    struct dispatcher dispatchers[REPLICA_RANKS];
    struct received_request *received[REPLICA_RANKS];
    struct arena arena;
};

/* The job must have one server. */
bool shard_replicas_create(struct shard_replicas *replicas, const struct job *job, struct error *error);

/* Call one of the first two before the `whole` dispatcher handles an event, and the third after. */
bool shard_replicas_handle(struct shard_replicas *replicas, const struct request *request,
                           struct error *error);
bool shard_replicas_notify(struct shard_replicas *replicas, struct notice notice, struct error *error);
bool shard_replicas_agree(const struct shard_replicas *replicas, const struct dispatcher *whole,
                          struct error *error);

/* Compares the final state. Call it once all workers have left and `whole` has finished. */
bool shard_replicas_finish(struct shard_replicas *replicas, const struct dispatcher *whole,
                           struct error *error);

void shard_replicas_destroy(struct shard_replicas *replicas);
