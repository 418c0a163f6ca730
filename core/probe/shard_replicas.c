/* Runs a policy on parts of the weights, and compares each part with the whole. */
#include "core/probe/trial.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/engine/server/population.h"

static const char advice[] = "let nothing depend on other weights' values or on server->count, or set "
                             "SSPFW_POLICY_WHOLE_VECTORS";

bool shard_replicas_create(struct shard_replicas *replicas, const struct job *job, struct error *error) {
    for (uint32_t rank = 0; rank < REPLICA_RANKS; rank++) {
        replicas->received[rank] =
            arena_alloc(&replicas->arena, job->settings.workers, sizeof(struct received_request));
        if (!dispatcher_create(&replicas->dispatchers[rank], job, rank, error))
            return false;
    }
    return true;
}

bool shard_replicas_handle(struct shard_replicas *replicas, const struct request *request,
                           struct error *error) {
    for (uint32_t rank = 0; rank < REPLICA_RANKS; rank++) {
        struct dispatcher *dispatcher = &replicas->dispatchers[rank];
        struct received_request *received = &replicas->received[rank][request->header.worker];
        enum verdict unused = VERDICT_INVALID;
        dispatcher_begin_event(dispatcher);
        if (!request_round_trip(received, &replicas->arena, request, dispatcher->job, rank))
            return fail(error, "worker %u made a request that does not decode", request->header.worker);
        if (!dispatcher_handle(dispatcher, &received->request, &received->answer, &unused, error))
            return false;
        dispatcher_answer_ready(dispatcher);
    }
    return true;
}

bool shard_replicas_notify(struct shard_replicas *replicas, struct notice notice, struct error *error) {
    for (uint32_t rank = 0; rank < REPLICA_RANKS; rank++) {
        dispatcher_begin_event(&replicas->dispatchers[rank]);
        if (!dispatcher_notify(&replicas->dispatchers[rank], notice, error))
            return false;
        dispatcher_answer_ready(&replicas->dispatchers[rank]);
    }
    return true;
}

/* Says what the part has done differently from the whole, or returns NULL. */
static const char *disagreement(const struct server *part, const struct server *whole) {
    for (uint32_t i = 0; i < whole->spec->pushers; i++) {
        if (part->workers[i].accepted != whole->workers[i].accepted)
            return "gives a push another verdict";
        if (part->workers[i].peer.waiting != whole->workers[i].peer.waiting)
            return "answers other workers";
        const struct participant *in_part = part->workers[i].participant,
                                 *in_whole = whole->workers[i].participant;
        if (!in_part != !in_whole ||
            (in_part && (in_part->number != in_whole->number || in_part->steps != in_whole->steps)))
            return "starts or abandons other workers";
    }
    if (part->timer != whole->timer)
        return "sets its timer to another time";
    if (part->abi.version != whole->abi.version)
        return "makes a version at another time";
    return part->stopped != whole->stopped ? "stops at another time" : NULL;
}

bool shard_replicas_agree(const struct shard_replicas *replicas, const struct dispatcher *whole,
                          struct error *error) {
    for (const struct dispatcher *dispatcher = replicas->dispatchers;
         dispatcher < replicas->dispatchers + REPLICA_RANKS; dispatcher++) {
        const char *problem = disagreement(dispatcher->main_server, whole->main_server);
        if (problem)
            return fail(error, "a rank with %" PRIu64 " of the %" PRIu64 " weights %s; %s",
                        dispatcher->main_server->abi.count, whole->main_server->abi.count, problem, advice);
    }
    return true;
}

/* Memory kept without SSPFW_PER_WEIGHT must be equal on all ranks: a checkpoint has only the first's. */
static bool compare_saved_memory(const struct server *part, const struct server *whole, struct error *error) {
    for (const struct saved_memory *in_part = part->policy.saved; in_part; in_part = in_part->next)
        for (const struct saved_memory *in_whole = whole->policy.saved; in_whole; in_whole = in_whole->next)
            if (!(in_part->flags & SSPFW_PER_WEIGHT) && strcmp(in_part->name, in_whole->name) == 0 &&
                (in_part->size != in_whole->size ||
                 memcmp(in_part->bytes, in_whole->bytes, in_part->size) != 0))
                return fail(error,
                            "what it keeps as `%s` differs between ranks, and a checkpoint has only one "
                            "rank's; keep it with SSPFW_PER_WEIGHT, or set SSPFW_POLICY_WHOLE_VECTORS",
                            in_part->name);
    return true;
}

bool shard_replicas_finish(struct shard_replicas *replicas, const struct dispatcher *whole,
                           struct error *error) {
    for (struct dispatcher *dispatcher = replicas->dispatchers;
         dispatcher < replicas->dispatchers + REPLICA_RANKS; dispatcher++) {
        struct server *part = dispatcher->main_server;
        if (!server_finish(part, error) ||
            !redzones_intact(part->policy.redzones, "the server half", error) ||
            !compare_saved_memory(part, whole->main_server, error))
            return false;
        for (uint64_t i = 0; i < part->abi.count; i++) {
            const float in_part = part->values.weights[i],
                        expected = whole->main_server->values.weights[slice_index(&part->slice, i)];
            if (!(fabsf(in_part - expected) <= 1e-4F * fmaxf(1, fabsf(expected))))
                return fail(error,
                            "a weight ends as %g on one rank, and as %g on a rank with a part of them; %s",
                            (double)expected, (double)in_part, advice);
        }
    }
    return true;
}

void shard_replicas_destroy(struct shard_replicas *replicas) {
    for (uint32_t rank = 0; rank < REPLICA_RANKS; rank++)
        dispatcher_destroy(&replicas->dispatchers[rank]);
    arena_free(&replicas->arena);
}
