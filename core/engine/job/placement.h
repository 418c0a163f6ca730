/* Which rank has which slice of a server's weights. Rank 0, the leader, runs the policy of every server, even
 * where its own slice is empty, and so knows every verdict. It also has the buffers and the queues. */
#pragma once

#include "core/engine/job/job.h"

/* In place of a rank: the run is in one process, which has everything. */
#define SINGLE_PROCESS UINT32_MAX

/* A rank's part of a server: `count` weights from index `first`, and `buffers` floats of the buffers. */
struct slice {
    uint64_t first, count, buffers;
};

static inline bool rank_is_leader(uint32_t rank) {
    return rank == 0 || rank == SINGLE_PROCESS;
}

/* Whether the rank runs the server's policy. Such ranks are the server's shards. */
static inline bool rank_hosts(uint32_t rank, const struct server_spec *spec) {
    return rank_is_leader(rank) ||
           (spec->rank == NONE ? rank < spec->job->settings.shards : rank == spec->rank);
}

/* `rank` must host the server. */
static inline struct slice rank_slice(uint32_t rank, const struct server_spec *spec) {
    const uint64_t weights = spec->layout->weights,
                   buffers = rank_is_leader(rank) ? spec->layout->buffers : 0;
    if (rank == SINGLE_PROCESS || spec->rank != NONE)
        return (struct slice){0, rank == SINGLE_PROCESS || rank == spec->rank ? weights : 0, buffers};
    const uint64_t shards = spec->job->settings.shards, first = weights * rank / shards;
    return (struct slice){first, weights * (rank + 1) / shards - first, buffers};
}
