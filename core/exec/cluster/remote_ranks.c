/* What the leader asks of the other ranks between two requests: their weights, and their state. */
#include "core/exec/cluster/cluster.h"
#include "core/model/vector.h"

static struct serving_rank *leader_of(struct remote_ranks *remote) {
    return (struct serving_rank *)remote;
}

/* The follower after `rank` that hosts the server, or 0. */
static uint32_t next_shard(const struct server_spec *spec, uint32_t rank) {
    while (++rank < spec->job->serving_ranks)
        if (rank_hosts(rank, spec))
            return rank;
    return 0;
}

#define EACH_SHARD(rank, spec)                                                                               \
    for (uint32_t rank = next_shard(spec, 0); (rank) > 0; (rank) = next_shard(spec, rank))

static bool wait_for_shard(struct serving_rank *leader, const struct server_spec *spec,
                           enum message_kind kind, struct message *message) {
    return leader_wait_for(leader, kind, message) &&
           (rank_hosts((uint32_t)message->from, spec) || network_reject(leader->network, message));
}

static bool gather(struct remote_ranks *remote, struct server *server) {
    struct serving_rank *leader = leader_of(remote);
    const struct server_spec *spec = server->spec;
    EACH_SHARD(rank, spec) {
        if (leader->run->error.status != STATUS_DONE)
            return false;
        const struct weights_range all = {0, rank_slice(rank, spec).count};
        network_send(leader->network, (int)rank, MESSAGE_FETCH, spec->index,
                     (struct span[]){{&all, sizeof all}, {0}}, 2);
    }
    EACH_SHARD(awaited, spec) {
        struct message message;
        if (!wait_for_shard(leader, spec, MESSAGE_WEIGHTS, &message))
            return leader_fail(leader);
        const struct slice slice = rank_slice((uint32_t)message.from, spec);
        if (!network_read(leader->network, &message, server->values.weights + slice.first,
                          slice.count * sizeof(float)))
            return leader_fail(leader);
    }
    return true;
}

static void send_command(struct remote_ranks *remote, struct server *server, enum shard_command command) {
    struct network *network = leader_of(remote)->network;
    const uint32_t number = command;
    EACH_SHARD(rank, server->spec) {
        if (network_ok(network))
            network_send(network, (int)rank, MESSAGE_COMMAND, server->spec->index,
                         &(struct span){&number, sizeof number}, 1);
    }
}

static bool add_reports(struct remote_ranks *remote, struct server *server, struct shard_report *total) {
    struct serving_rank *leader = leader_of(remote);
    EACH_SHARD(awaited, server->spec) {
        struct message message;
        if (!wait_for_shard(leader, server->spec, MESSAGE_REPORT, &message) ||
            !network_read(leader->network, &message, &leader->peers[message.from].report, sizeof *total))
            return leader_fail(leader);
    }
    EACH_SHARD(rank, server->spec) { /* in the order of the ranks, so that the sum is repeatable */
        total->squares += leader->peers[rank].report.squares;
        total->not_finite += leader->peers[rank].report.not_finite;
        total->changed += leader->peers[rank].report.changed;
    }
    return true;
}

/* Writes the positions in the slice of those indices that it holds, and returns their number. */
static uint64_t find_positions(const struct slice *slice, const uint64_t *indices, uint64_t count,
                               uint64_t *positions) {
    uint64_t found = 0;
    for (uint64_t i = 0, length = 0; i < count; i += length) {
        length = slice_alike(slice, indices + i, count - i);
        if (!slice_holds(slice, indices[i]))
            continue;
        const uint64_t shift = indices[i] - slice_position(slice, indices[i]);
        for (uint64_t j = i; j < i + length; j++)
            positions[found++] = indices[j] - shift;
    }
    return found;
}

static void place(const struct slice *slice, uint64_t first, const uint64_t *indices, uint64_t count,
                  const float *part, float *into) {
    if (indices)
        slice_merge(slice, indices, count, part, into);
    else
        slice_place(slice, first, count, part, into);
}

static bool fetch(struct remote_ranks *remote, struct server *server, uint64_t first, const uint64_t *indices,
                  uint64_t count, float *into) {
    struct serving_rank *leader = leader_of(remote);
    const struct server_spec *spec = server->spec;
    struct arena *arena = &leader->run->arena;
    uint64_t *positions = buffer_reserve(&leader->positions, arena, indices ? count * sizeof *positions : 0);
    float *part = buffer_reserve(&leader->fetched, arena, count * sizeof(float));
    if (!network_ok(leader->network))
        return leader_fail(leader);
    EACH_SHARD(rank, spec) {
        const struct slice slice = rank_slice(rank, spec);
        const uint64_t start = slice_position(&slice, first),
                       listed = indices ? find_positions(&slice, indices, count, positions) : 0;
        const struct weights_range range = {start,
                                            indices ? 0 : slice_position(&slice, first + count) - start};
        network_send(leader->network, (int)rank, MESSAGE_FETCH, spec->index,
                     (struct span[]){{&range, sizeof range}, {positions, listed * sizeof *positions}}, 2);
        leader->peers[rank].fetched = range.count + listed;
        positions += listed;
    }
    if (indices)
        floats_gather(part, server->values.weights, positions,
                      find_positions(&server->slice, indices, count, positions));
    place(&server->slice, first, indices, count,
          indices ? part : server->values.weights + slice_position(&server->slice, first), into);
    EACH_SHARD(awaited, spec) {
        struct message message;
        if (!wait_for_shard(leader, spec, MESSAGE_WEIGHTS, &message) ||
            !network_read(leader->network, &message, part,
                          leader->peers[message.from].fetched * sizeof(float)))
            return leader_fail(leader);
        const struct slice slice = rank_slice((uint32_t)message.from, spec);
        place(&slice, first, indices, count, part, into);
    }
    return true;
}

/* The slices of a vector must be merged in the order of the ranks, whatever order they arrive in. */
static bool collect(struct remote_ranks *remote, struct checkpoint *checkpoint) {
    struct serving_rank *leader = leader_of(remote);
    const struct job *job = leader->run->job;
    const uint32_t ranks = job->environment.ranks;
    network_notify(leader->network, 1, job->serving_ranks, MESSAGE_SAVE);
    network_notify(leader->network, job->serving_ranks, ranks, MESSAGE_MARKER);
    for (uint32_t awaited = ranks - 1; awaited > 0; awaited--) {
        struct message message;
        if (!leader_wait_for(leader, MESSAGE_STATE, &message))
            return leader_fail(leader);
        struct peer_rank *peer = &leader->peers[message.from];
        peer->state.leader = leader;
        if (!state_open(&peer->state, leader->network, &message, &peer->checkpoint))
            return leader_fail(leader);
    }
    for (uint32_t rank = 1; rank < ranks; rank++)
        checkpoint_merge(checkpoint, &leader->peers[rank].checkpoint);
    return true;
}

/* Each rank confirms, or a follower's next answer could reach a worker rank ahead of its release. */
static bool release(struct remote_ranks *remote) {
    struct serving_rank *leader = leader_of(remote);
    uint32_t awaited = 0;
    for (uint32_t rank = 1; rank < leader->run->job->environment.ranks; rank++) {
        if (leader->peers[rank].checkpoint.loading && network_ok(leader->network)) {
            network_send(leader->network, (int)rank, MESSAGE_RELEASE, 0, NULL, 0);
            awaited++;
        }
        checkpoint_free(&leader->peers[rank].checkpoint);
    }
    for (struct message message; awaited > 0; awaited--)
        if (!leader_wait_for(leader, MESSAGE_READY, &message))
            return leader_fail(leader);
    return true;
}

void remote_ranks_attach(struct serving_rank *leader) {
    struct run *run = leader->run;
    leader->remote = (struct remote_ranks){gather, send_command, add_reports, fetch, collect, release, {0}};
    leader->peers = arena_alloc(&run->arena, run->job->environment.ranks, sizeof *leader->peers);
    run->remote = &leader->remote;
}
