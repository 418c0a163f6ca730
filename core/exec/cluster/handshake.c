/* The messages before training. */
#include "core/exec/cluster/handshake.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/exec/cluster/cluster.h"
#include "core/store/json.h"

bool cluster_role(struct rank_role *role, const struct job *job, int rank, struct error *error) {
    const uint32_t serving = job->serving_ranks, own = (uint32_t)rank;
    if (job->environment.ranks <= serving)
        return refuse_at(error, setting(&job->settings, "executor"),
                         "%u %s%s and the workers need at least %u ranks, and there are %u", serving,
                         serving == job->settings.shards ? "shard" : "serving rank", serving == 1 ? "" : "s",
                         serving + 1, job->environment.ranks);
    if (own < serving) {
        *role = (struct rank_role){.serves = true, .rank = own};
        return true;
    }
    const uint32_t first = first_worker_of(job, own);
    *role = (struct rank_role){.rank = own,
                               .threads = job->environment.cores,
                               .first_worker = first,
                               .workers = first_worker_of(job, own + 1) - first};
    return true;
}

/* What another rank has that is not as here, or NULL. */
static const char *difference(const json_t *ours, const json_t *theirs, struct arena *arena) {
    if (!json_same_member(ours, theirs, "release"))
        return "another release of sspfw";
    if (!json_same_member(ours, theirs, "config"))
        return "another config, or the same in another folder,";
    json_t *plugins = json_object_get(ours, "plugins"), *hash = NULL;
    const char *name = NULL;
    json_object_foreach(plugins, name, hash) {
        if (!json_equal(hash, json_object_get(json_object_get(theirs, "plugins"), name)))
            return arena_printf(arena, "another build of the plugin `%s`", name);
    }
    if (!json_same_member(ours, theirs, "data"))
        return "other data";
    return json_same_member(ours, theirs, "first_weights") ? NULL : "other first weights";
}

static bool receive_hellos(struct network *network, const json_t *ours, struct error *error) {
    network->hosts =
        arena_alloc(&network->arena, (uint64_t)network->communicator.size, sizeof *network->hosts);
    for (int due = network->communicator.size - 1; due > 0; due--) {
        struct message message;
        uint64_t size = 0;
        const bool came = network_wait(network, &message) &&
                          (message.header.kind == MESSAGE_HELLO || network_reject(network, &message));
        const char *text = came ? network_read_any(network, &message, &network->arena, &size) : NULL;
        const char *host = text ? network_read_any(network, &message, &network->arena, &size) : NULL;
        if (!host) {
            error_propagate(error, &network->error);
            return false;
        }
        network->hosts[message.from] = host;
        json_t *theirs = json_loads(text, 0, NULL);
        const char *other = difference(ours, theirs, &network->arena);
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
    network_send(network, LEADER, MESSAGE_HELLO, 0,
                 (struct span[]){{arena_strdup(&network->arena, text), strlen(text)}, {host, strlen(host)}},
                 2);
    free(text);
    return true;
}

static bool wait_for_start(struct network *network, struct message *message) {
    return network_wait(network, message) &&
           (message->header.kind == MESSAGE_START || network_reject(network, message));
}

/* Each follower acknowledges its start before any worker rank gets one, so that no request reaches a follower
 * ahead of its start. */
bool handshake_start(struct network *network, uint32_t serving, struct span *saved, struct arena *arena,
                     struct error *error) {
    struct message message;
    bool ok = true;
    for (int rank = 1; network->communicator.rank == LEADER && ok && rank < network->communicator.size;
         rank++) {
        network_send(network, rank, MESSAGE_START, 0, saved, 1);
        ok = network_flush(network) && ((uint32_t)rank >= serving || wait_for_start(network, &message));
    }
    if (network->communicator.rank != LEADER) {
        saved->bytes = wait_for_start(network, &message)
                           ? network_read_any(network, &message, arena, &saved->size)
                           : NULL;
        ok = saved->bytes != NULL;
        if (ok && (uint32_t)network->communicator.rank < serving)
            network_send(network, LEADER, MESSAGE_START, 0, NULL, 0);
    }
    return error_propagate(error, &network->error) && ok;
}
