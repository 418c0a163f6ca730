/* How the ranks start: the leader checks that all have the same job, and lets each read the checkpoint. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/engine/checkpoint/fingerprints.h"
#include "core/exec/cluster/cluster.h"
#include "core/store/json.h"

bool cluster_role(struct rank_role *role, const struct job *job, int rank, struct error *error) {
    const uint32_t serving = job->serving_ranks, rank_number = (uint32_t)rank;
    if (job->environment.ranks <= serving)
        return refuse_at(error, setting(&job->settings, "executor"),
                         "%u %s%s and the workers need at least %u ranks, and there are %u", serving,
                         serving == job->settings.shards ? "shard" : "serving rank", serving == 1 ? "" : "s",
                         serving + 1, job->environment.ranks);
    *role = (struct rank_role){.serves = rank_number < serving, .rank = rank_number};
    if (role->serves)
        return true;
    role->threads = job->environment.cores;
    role->first_worker = first_worker_of(job, rank_number);
    role->workers = first_worker_of(job, rank_number + 1) - role->first_worker;
    return true;
}

static bool receive_hellos(struct network *network, const json_t *ours, struct error *error) {
    struct arena *arena = &network->arena;
    network->hosts = arena_alloc(arena, (uint64_t)network->communicator.size, sizeof *network->hosts);
    for (int awaited = network->communicator.size - 1; awaited > 0; awaited--) {
        struct message message;
        uint64_t size = 0;
        const bool came = network_expect(network, MESSAGE_HELLO, &message);
        const char *text = came ? network_read_any(network, &message, arena, &size) : NULL;
        const char *host = text ? network_read_any(network, &message, arena, &size) : NULL;
        if (!host) {
            error_propagate(error, &network->error);
            return false;
        }
        network->hosts[message.from] = host;
        json_t *theirs = json_loads(text, 0, NULL);
        const char *other = json_object_get(ours, "config") && !json_same_member(ours, theirs, "config")
                                ? "another config, or the same in another folder,"
                                : fingerprints_difference(ours, theirs, arena);
        json_decref(theirs);
        if (other)
            return refuse(error, "rank %d, on %s, has %s than rank 0; all ranks must run the same job",
                          message.from, host, other);
    }
    return true;
}

bool handshake_compare_jobs(struct network *network, const json_t *fingerprints, struct error *error) {
    if (network->communicator.rank == LEADER)
        return receive_hellos(network, fingerprints, error);
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    char *text = json_dumps(fingerprints, JSON_COMPACT);
    if (!text)
        memory_exhausted();
    const struct span spans[] = {{arena_strdup(&network->arena, text), strlen(text)}, {host, strlen(host)}};
    network_send(network, LEADER, MESSAGE_HELLO, 0, spans, 2);
    free(text);
    return true;
}

bool handshake_start_ranks(struct network *network, uint32_t serving, struct checkpoint *checkpoint,
                           struct error *error) {
    const int ranks = network->communicator.size;
    for (int rank = 1; rank < ranks; rank++)
        state_offer(network, rank, MESSAGE_START, checkpoint);
    bool ok = true;
    for (int awaited = ranks - 1; ok && awaited > 0;) {
        struct message message;
        ok = network_wait(network, &message);
        if (ok && message.header.kind == MESSAGE_READY)
            awaited--;
        else if (ok)
            ok = message.header.kind == MESSAGE_READ ? state_answer_read(network, &message, checkpoint)
                                                     : network_reject(network, &message);
    }
    if (ok)
        network_notify(network, serving, (uint32_t)ranks, MESSAGE_START);
    return error_propagate(error, &network->error) && ok;
}

bool handshake_open_checkpoint(struct network *network, struct remote_state *state,
                               struct checkpoint *checkpoint, struct error *error) {
    struct message message;
    const bool ok =
        network_expect(network, MESSAGE_START, &message) && state_open(state, network, &message, checkpoint);
    return error_propagate(error, &network->error) && ok;
}

bool handshake_begin(struct network *network, bool serves, struct error *error) {
    network_send(network, LEADER, MESSAGE_READY, 0, NULL, 0);
    const bool ok = serves || network_expect(network, MESSAGE_START, &(struct message){0});
    return error_propagate(error, &network->error) && ok;
}

static bool broadcast(struct network *network, struct span *text, struct error *error) {
    const struct communicator *communicator = &network->communicator;
    struct message message;
    for (int rank = 1; communicator->rank == LEADER && rank < communicator->size; rank++)
        network_send(network, rank, MESSAGE_START, 0, text, 1);
    const bool ok =
        communicator->rank == LEADER
            ? network_flush(network)
            : network_expect(network, MESSAGE_START, &message) &&
                  (text->bytes = network_read_any(network, &message, &network->arena, &text->size));
    return error_propagate(error, &network->error) && ok;
}

/* The releases are compared first, so that a rank is refused by a leader that would never send metadata. */
bool handshake_share_metadata(struct network *network, json_t **metadata, struct error *error) {
    json_t *release = json_pack("{s:s}", "release", PACKAGE_VERSION);
    const size_t size = json_dumpb(*metadata, NULL, 0, JSON_COMPACT);
    char *bytes = arena_alloc(&network->arena, size, 1);
    struct span text = {bytes, json_dumpb(*metadata, bytes, size, JSON_COMPACT)};
    const bool shared = handshake_compare_jobs(network, release, error) && broadcast(network, &text, error);
    json_decref(release);
    json_decref(*metadata);
    *metadata = shared ? json_loadb(text.bytes, text.size, 0, NULL) : NULL;
    return shared;
}
