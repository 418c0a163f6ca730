/* Which rank has which part of a server. Rank 0 runs the policy of every server, if only on none of its
 * weights, and so knows every verdict. It also has the buffers and the queues. */
#ifndef CORE_ENGINE_PLACEMENT_H
#define CORE_ENGINE_PLACEMENT_H

#include "core/engine/job.h"

/* In place of a rank: a process that has it all. */
#define ALONE UINT32_MAX

struct slice {
    uint64_t first, count, buffers;
};

static inline bool rank_leads(uint32_t rank) {
    return rank == 0 || rank == ALONE;
}

static inline bool rank_hosts(uint32_t rank, const struct server_spec *spec) {
    return rank_leads(rank) || (spec->rank == NONE ? rank < spec->work->set.shards : rank == spec->rank);
}

/* For a rank that hosts it. */
static inline struct slice rank_slice(uint32_t rank, const struct server_spec *spec) {
    const uint64_t weights = spec->plan->weights, buffers = rank_leads(rank) ? spec->plan->buffers : 0;
    if (rank == ALONE || spec->rank != NONE)
        return (struct slice){0, rank == ALONE || rank == spec->rank ? weights : 0, buffers};
    const uint64_t shards = spec->work->set.shards, first = weights * rank / shards;
    return (struct slice){first, weights * (rank + 1) / shards - first, buffers};
}

#endif
