/* The mpi executor. The first ranks serve, and the others run the workers.
 *
 * A worker sends each rank that hosts a server its part of a request. The leader, rank 0, takes requests as
 * they come and tells those ranks that order. Each runs the policy on its own part, so all reach the same
 * verdicts, and the result is that of one process. */
#ifndef CORE_EXEC_MPI_CLUSTER_H
#define CORE_EXEC_MPI_CLUSTER_H

#include "core/exec/agenda.h"
#include "core/exec/mpi/net.h"
#include "core/exec/run.h"

/* Workers are dealt out in blocks. */
static inline uint32_t first_worker_of(const struct job *work, uint32_t rank) {
    const uint32_t serving = work->serving_ranks;
    return (uint32_t)((uint64_t)work->set.workers * (rank - serving) / (work->shared.ranks - serving));
}

static inline int rank_of_worker(const struct job *work, uint32_t index) {
    const uint64_t ranks = work->shared.ranks - work->serving_ranks;
    return (int)(work->serving_ranks + ((index + 1) * ranks - 1) / work->set.workers);
}

/* A request's times, in seconds after its worker's last answer. Hosts' clocks cannot be compared. */
struct request_times {
    double started, finished, sent;
};

/* What the leader and the other serving ranks have in common. */
struct shard {
    struct others ranks; /* first, so that the leader finds the whole from it */
    struct run *all;
    struct net *link;
    uint64_t largest_piece;
    struct inbox *boxes;
    struct request_times *times;
    bool *arrived;     /* the worker's request is in its box, and has not been handled */
    struct line order; /* workers whose requests are to be handled */
};

/* `from` is the checkpoint that the run was loaded from, or NULL. */
bool shard_create(struct shard *made, struct run *all, struct net *link, struct checkpoint *from);

/* Takes a LETTER_REQUEST into its worker's box. */
bool shard_receive(struct shard *self, struct letter *arrived);

/* Handles that request, and sends the answers that follow. */
bool shard_handle(struct shard *self, uint32_t index, double now);

/* Tells the workers' ranks that no more answers come from here until the checkpoint is taken. */
void shard_send_markers(struct shard *self);

/* Sends the leader what this rank has of the run. */
bool send_state(struct run *all, struct net *link);

/* The three kinds of rank. Each returns when the job ends or fails; run->error then says which. The leader's
 * shard must last until its results are written. */
void leader_execute(struct shard *self);
void follower_execute(struct shard *self);
void crew_execute(struct run *all, struct net *link, struct lane *lanes);

#endif
