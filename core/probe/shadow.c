/* Running a policy on parts of the weights, and comparing each part with the whole. */
#include "core/probe/shadow.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const char advice[] = "let nothing depend on other weights' values or on server->count, or set "
                             "SSPFW_POLICY_WHOLE_VECTORS";

bool shadows_create(struct shadows *made, const struct job *work, struct error *error) {
    for (uint32_t rank = 0; rank < SHADOW_RANKS; rank++) {
        made->boxes[rank] =
            arena_alloc(&made->arena, work->settings.workers, sizeof(struct received_request));
        if (!dispatcher_create(&made->posts[rank], work, rank, error))
            return false;
    }
    return true;
}

bool shadows_handle(struct shadows *ranks, const struct request *asked, struct error *error) {
    for (uint32_t rank = 0; rank < SHADOW_RANKS; rank++) {
        struct dispatcher *post = &ranks->posts[rank];
        struct received_request *box = &ranks->boxes[rank][asked->header.worker];
        enum verdict unused = VERDICT_INVALID;
        post->ready.count = 0;
        if (!request_round_trip(box, &ranks->arena, asked, post->job, rank))
            return fail(error, "worker %u made a request that does not decode", asked->header.worker);
        if (!dispatcher_handle(post, &box->request, &box->answer, &unused, error))
            return false;
        dispatcher_answer_ready(post);
    }
    return true;
}

/* What a part has done that the whole has not, or NULL. */
static const char *dissent(const struct server *part, const struct server *whole) {
    for (uint32_t i = 0; i < whole->abi.workers; i++) {
        if (part->workers[i].accepted != whole->workers[i].accepted)
            return "gives a push another verdict";
        if (part->workers[i].peer.waiting != whole->workers[i].peer.waiting)
            return "answers other workers";
    }
    if (part->abi.version != whole->abi.version)
        return "makes a version at another time";
    return part->stopped != whole->stopped ? "stops at another time" : NULL;
}

bool shadows_agree(const struct shadows *ranks, const struct dispatcher *whole, struct error *error) {
    for (const struct dispatcher *post = ranks->posts; post < ranks->posts + SHADOW_RANKS; post++) {
        const char *wrong = dissent(post->main_server, whole->main_server);
        if (wrong)
            return fail(error, "a rank with %" PRIu64 " of the %" PRIu64 " weights %s; %s",
                        post->main_server->abi.count, whole->main_server->abi.count, wrong, advice);
    }
    return true;
}

/* A checkpoint has only the first rank's copy of what is not kept by weight. */
static bool compare_kept(const struct server *part, const struct server *whole, struct error *error) {
    for (const struct saved_memory *own = part->policy.saved; own; own = own->next)
        for (const struct saved_memory *all = whole->policy.saved; all; all = all->next)
            if (!(own->flags & SSPFW_PER_WEIGHT) && strcmp(own->name, all->name) == 0 &&
                (own->size != all->size || memcmp(own->bytes, all->bytes, own->size) != 0))
                return fail(error,
                            "what it keeps as `%s` differs between ranks, and a checkpoint has only one "
                            "rank's; keep it with SSPFW_PER_WEIGHT, or set SSPFW_POLICY_WHOLE_VECTORS",
                            own->name);
    return true;
}

bool shadows_finish(struct shadows *ranks, const struct dispatcher *whole, struct error *error) {
    for (struct dispatcher *post = ranks->posts; post < ranks->posts + SHADOW_RANKS; post++) {
        struct server *part = post->main_server;
        if (!server_finish(part, error) ||
            !redzones_intact(part->policy.redzones, "the server half", error) ||
            !compare_kept(part, whole->main_server, error))
            return false;
        for (uint64_t i = 0; i < part->abi.count; i++) {
            const float own = part->values.weights[i],
                        wanted = whole->main_server->values.weights[part->slice.first + i];
            if (!(fabsf(own - wanted) <= 1e-4F * fmaxf(1, fabsf(wanted))))
                return fail(error,
                            "a weight ends as %g on one rank, and as %g on a rank with a part of them; %s",
                            (double)wanted, (double)own, advice);
        }
    }
    return true;
}

void shadows_destroy(struct shadows *ranks) {
    for (uint32_t rank = 0; rank < SHADOW_RANKS; rank++)
        dispatcher_destroy(&ranks->posts[rank]);
    arena_free(&ranks->arena);
}
