/* Which rank has which slice of a server's weights. Rank 0, the leader, runs the policy of every server, even
 * where its own slice is empty, and so knows every verdict. It also has the buffers and the queues. */
#pragma once

#include "core/engine/job/job.h"

/* In place of a rank: the run is in one process, which has everything. */
#define SINGLE_PROCESS UINT32_MAX

static inline bool rank_is_leader(uint32_t rank) {
    return rank == 0 || rank == SINGLE_PROCESS;
}

/* Whether the rank runs the server's policy. Such ranks are the server's shards. */
static inline bool rank_hosts(uint32_t rank, const struct server_spec *spec) {
    return rank_is_leader(rank) ||
           (spec->rank == NONE ? rank < spec->job->settings.shards : rank == spec->rank);
}

/* `rank` must host the server. A sparse model is dealt out in stripes, so that its popular rows are too. */
static inline struct slice rank_slice(uint32_t rank, const struct server_spec *spec) {
    const uint64_t weights = spec->layout->weights,
                   buffers = rank_is_leader(rank) ? spec->layout->buffers : 0;
    if (rank == SINGLE_PROCESS || spec->rank != NONE)
        return (struct slice){.count = rank == SINGLE_PROCESS || rank == spec->rank ? weights : 0,
                              .buffers = buffers};
    const uint32_t shards = spec->job->settings.shards;
    const uint64_t first = weights * rank / shards, end = weights * (rank + 1) / shards;
    struct slice slice = spec->sparse && shards > 1 ? slice_stripes(rank, shards, weights)
                                                    : (struct slice){.first = first, .count = end - first};
    slice.buffers = buffers;
    return slice;
}

/* Whether, on MPI, the leader lacks some of the server's weights, and asks the shards for them. */
static inline bool server_spreads_on_mpi(const struct server_spec *spec) {
    return spec->sparse && (spec->rank == NONE ? spec->job->settings.shards > 1 : spec->rank > 0);
}

static inline bool server_is_spread(const struct server_spec *spec) {
    return spec->job->environment.ranks > 0 && server_spreads_on_mpi(spec);
}

/* Whether any part of the first weights can be made without the rest. Their hash is then of the inputs that
 * decide them, and not of the weights themselves as in release 0.1.0. */
static inline bool server_starts_by_slices(const struct server_spec *spec) {
    const struct job *job = spec->job;
    return spec->sparse && job->built_in_role && job->role_count == 1 && !spec->model.callbacks.initialize &&
           !job->environment.replays_revision_1;
}

/* Each worker rank has a contiguous range of workers. */
static inline uint32_t first_worker_of(const struct job *job, uint32_t rank) {
    const uint32_t serving = job->serving_ranks;
    return (uint32_t)((uint64_t)job->settings.workers * (rank - serving) /
                      (job->environment.ranks - serving));
}
