/* The mpi executor. The first ranks are serving ranks: rank 0 is the leader, and the others are followers.
 * The rest are worker ranks.
 * A worker rank sends each shard of a server its slice of a push (worker_rank.c). The leader takes pushes as
 * they come (leader.c), and tells the followers that order (follower.c). Each runs the policy on its own
 * slice, so all reach the same verdicts, and each answers with its slice of the weights (serving_rank.c). */
#pragma once

#include "core/exec/event_queue.h"
#include "core/exec/net/network.h"
#include "core/run/run.h"

/* Each worker rank has a contiguous range of workers. */
static inline uint32_t first_worker_of(const struct job *job, uint32_t rank) {
    const uint32_t serving = job->serving_ranks;
    return (uint32_t)((uint64_t)job->settings.workers * (rank - serving) /
                      (job->environment.ranks - serving));
}

static inline int rank_of_worker(const struct job *job, uint32_t index) {
    const uint64_t ranks = job->environment.ranks - job->serving_ranks;
    return (int)(job->serving_ranks + ((index + 1) * ranks - 1) / job->settings.workers);
}

/* Finds this rank's role. False if the job does not fit the number of ranks. */
bool cluster_role(struct rank_role *role, const struct job *job, int rank, struct error *error);

/* Gives every rank the leader's `metadata` of a checkpoint, which may be NULL. A rank needs it to read its
 * data, and may not see the run folder. If the result is false, `metadata` has been freed. */
bool handshake_share_metadata(struct network *network, json_t **metadata, struct error *error);

/* The leader compares each rank's fingerprints with its own. Another rank only sends them. */
bool handshake_compare_jobs(struct network *network, const json_t *fingerprints, struct error *error);

/* The leader sends `payload`, a checkpoint or its metadata, which may be empty; another rank waits for it.
 * False, perhaps with no error, if the job has ended. */
bool handshake_start(struct network *network, uint32_t serving, struct span *payload, struct arena *arena,
                     struct error *error);

/* A request's times, in seconds after its worker's last answer, because the clocks of two hosts cannot be
 * compared. */
struct request_times {
    double started, finished, sent;
};

/* What the leader and the followers have in common. The arrays have an entry for each worker. */
struct serving_rank {
    struct remote_ranks remote; /* first, so that the leader can cast it to the serving rank */
    struct run *run;
    struct network *network;
    uint64_t max_span; /* bytes in a span of a request: more than the machine's memory is damage */
    struct received_request *requests;
    struct request_times *times;
    bool *arrived;     /* the worker's request is in `requests`, and has not been handled */
    struct fifo order; /* the workers whose requests are to be handled, in the leader's order */
};

/* `checkpoint` is the one that the run was loaded from, or NULL. */
bool serving_rank_create(struct serving_rank *serving, struct run *run, struct network *network,
                         struct checkpoint *checkpoint);

/* Unpacks a MESSAGE_REQUEST into its worker's entry of `requests`. */
bool serving_rank_receive(struct serving_rank *serving, struct message *message);

/* Handles the request of worker `index`, and sends the answers that follow. */
bool serving_rank_handle(struct serving_rank *serving, uint32_t index, double now);

/* Sends the leader this rank's part of a checkpoint. */
bool send_state(struct run *run, struct network *network);

/* The main loops of the three kinds of rank. Each returns when the job ends, or fails with run->error set.
 * The leader's `serving` must last until its results are written. */
void leader_execute(struct serving_rank *serving);
void follower_execute(struct serving_rank *serving);
void worker_rank_execute(struct run *run, struct network *network, struct thread_context *contexts);
