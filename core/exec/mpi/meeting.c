/* The letters before training. */
#include "core/exec/mpi/meeting.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool cluster_duty(struct duty *cast, const struct job *work, int rank, struct error *error) {
    const uint32_t serving = work->serving_ranks, own = (uint32_t)rank;
    if (work->shared.ranks <= serving)
        return refuse_at(error, setting(&work->set, "executor"),
                         "%u %s%s and the workers need at least %u ranks, and there are %u", serving,
                         serving == work->set.shards ? "shard" : "serving rank", serving == 1 ? "" : "s",
                         serving + 1, work->shared.ranks);
    if (own < serving) {
        *cast = (struct duty){.serves = true, .rank = own};
        return true;
    }
    const uint32_t first = first_worker_of(work, own);
    *cast = (struct duty){.rank = own,
                          .threads = work->shared.cores,
                          .first_worker = first,
                          .workers = first_worker_of(work, own + 1) - first};
    return true;
}

static bool same(const json_t *ours, const json_t *theirs, const char *key) {
    return json_equal(json_object_get(ours, key), json_object_get(theirs, key));
}

/* What another rank has that is not as here, or NULL. */
static const char *difference(const json_t *ours, const json_t *theirs, struct arena *arena) {
    if (!same(ours, theirs, "release"))
        return "another release of sspfw";
    if (!same(ours, theirs, "config"))
        return "another config, or the same in another folder,";
    json_t *plugins = json_object_get(ours, "plugins"), *hash = NULL;
    const char *name = NULL;
    json_object_foreach(plugins, name, hash) {
        if (!json_equal(hash, json_object_get(json_object_get(theirs, "plugins"), name)))
            return arena_printf(arena, "another build of the plugin `%s`", name);
    }
    if (!same(ours, theirs, "data"))
        return "other data";
    return same(ours, theirs, "first_weights") ? NULL : "other first weights";
}

static bool hear_all(struct net *link, const json_t *ours, struct error *error) {
    link->hosts = arena_alloc(&link->arena, (uint64_t)link->mpi.size, sizeof *link->hosts);
    for (int due = link->mpi.size - 1; due > 0; due--) {
        struct letter arrived;
        uint64_t size = 0;
        const bool came =
            net_wait(link, &arrived) && (arrived.head.kind == LETTER_HELLO || net_reject(link, &arrived));
        const char *text = came ? net_take_any(link, &arrived, &link->arena, &size) : NULL;
        const char *host = text ? net_take_any(link, &arrived, &link->arena, &size) : NULL;
        if (!host) {
            error_propagate(error, &link->error);
            return false;
        }
        link->hosts[arrived.from] = host;
        json_t *theirs = json_loads(text, 0, NULL);
        const char *other = difference(ours, theirs, &link->arena);
        json_decref(theirs);
        if (other)
            return refuse(error, "rank %d, on %s, has %s than rank 0; all ranks must run the same job",
                          arrived.from, host, other);
    }
    return true;
}

bool cluster_agree(struct net *link, const json_t *prints, struct error *error) {
    if (link->mpi.rank == LEADER)
        return hear_all(link, prints, error);
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    char *text = json_dumps(prints, JSON_COMPACT);
    if (!text)
        memory_exhausted();
    net_send(link, LEADER, LETTER_HELLO, 0,
             (struct piece[]){{arena_strdup(&link->arena, text), strlen(text)}, {host, strlen(host)}}, 2);
    free(text);
    return true;
}

static bool wait_for_start(struct net *link, struct letter *arrived) {
    return net_wait(link, arrived) && (arrived->head.kind == LETTER_START || net_reject(link, arrived));
}

/* The serving ranks say that they have started before any worker does, so that no request reaches one ahead
 * of its start. */
bool cluster_start(struct net *link, uint32_t serving, struct piece *saved, struct arena *arena,
                   struct error *error) {
    struct letter arrived;
    bool sound = true;
    for (int rank = 1; link->mpi.rank == LEADER && sound && rank < link->mpi.size; rank++) {
        net_send(link, rank, LETTER_START, 0, saved, 1);
        sound = net_flush(link) && ((uint32_t)rank >= serving || wait_for_start(link, &arrived));
    }
    if (link->mpi.rank != LEADER) {
        saved->bytes =
            wait_for_start(link, &arrived) ? net_take_any(link, &arrived, arena, &saved->size) : NULL;
        sound = saved->bytes != NULL;
        if (sound && (uint32_t)link->mpi.rank < serving)
            net_send(link, LEADER, LETTER_START, 0, NULL, 0);
    }
    return error_propagate(error, &link->error) && sound;
}
