/* Running a policy on parts of the weights, and comparing each part with the whole. */
#include "core/probe/shadow.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const char advice[] = "let nothing depend on other weights' values or on server->count, or set "
                             "SSPFW_POLICY_WHOLE_VECTORS";

bool shadows_create(struct shadows *made, const struct job *work, struct error *error) {
    for (uint32_t rank = 0; rank < SHADOW_RANKS; rank++) {
        made->boxes[rank] = arena_alloc(&made->arena, work->set.workers, sizeof(struct inbox));
        if (!station_create(&made->posts[rank], work, rank, error))
            return false;
    }
    return true;
}

bool shadows_handle(struct shadows *ranks, const struct request *asked, struct error *error) {
    for (uint32_t rank = 0; rank < SHADOW_RANKS; rank++) {
        struct station *post = &ranks->posts[rank];
        struct inbox *box = &ranks->boxes[rank][asked->head.worker];
        enum verdict unused = VERDICT_INVALID;
        post->due.count = 0;
        if (!request_carry(box, &ranks->arena, asked, post->work, rank))
            return fail(error, "worker %u made a request that does not decode", asked->head.worker);
        if (!station_handle(post, &box->asked, &box->reply, &unused, error))
            return false;
        station_answer_due(post);
    }
    return true;
}

/* What a part has done that the whole has not, or NULL. */
static const char *dissent(const struct server *part, const struct server *whole) {
    for (uint32_t i = 0; i < whole->face.workers; i++) {
        if (part->seats[i].accepted != whole->seats[i].accepted)
            return "gives a push another verdict";
        if (part->seats[i].peer.waiting != whole->seats[i].peer.waiting)
            return "answers other workers";
    }
    if (part->face.version != whole->face.version)
        return "makes a version at another time";
    return part->stopped != whole->stopped ? "stops at another time" : NULL;
}

bool shadows_agree(const struct shadows *ranks, const struct station *whole, struct error *error) {
    for (const struct station *post = ranks->posts; post < ranks->posts + SHADOW_RANKS; post++) {
        const char *wrong = dissent(post->main, whole->main);
        if (wrong)
            return fail(error, "a rank with %" PRIu64 " of the %" PRIu64 " weights %s; %s",
                        post->main->face.count, whole->main->face.count, wrong, advice);
    }
    return true;
}

/* A checkpoint has only the first rank's copy of what is not kept by weight. */
static bool compare_kept(const struct server *part, const struct server *whole, struct error *error) {
    for (const struct kept_memory *own = part->policy.kept; own; own = own->next)
        for (const struct kept_memory *all = whole->policy.kept; all; all = all->next)
            if (!(own->flags & SSPFW_PER_WEIGHT) && strcmp(own->name, all->name) == 0 &&
                (own->size != all->size || memcmp(own->bytes, all->bytes, own->size) != 0))
                return fail(error,
                            "what it keeps as `%s` differs between ranks, and a checkpoint has only one "
                            "rank's; keep it with SSPFW_PER_WEIGHT, or set SSPFW_POLICY_WHOLE_VECTORS",
                            own->name);
    return true;
}

bool shadows_finish(struct shadows *ranks, const struct station *whole, struct error *error) {
    for (struct station *post = ranks->posts; post < ranks->posts + SHADOW_RANKS; post++) {
        struct server *part = post->main;
        if (!server_finish(part, error) || !fences_intact(part->policy.fences, "the server half", error) ||
            !compare_kept(part, whole->main, error))
            return false;
        for (uint64_t i = 0; i < part->face.count; i++) {
            const float own = part->values.weights[i],
                        wanted = whole->main->values.weights[part->part.first + i];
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
        station_destroy(&ranks->posts[rank]);
    arena_free(&ranks->arena);
}
