/* The station and the monitor in a checkpoint. */
#include "core/engine/state.h"

_Static_assert(sizeof(struct standing) == 40 && sizeof(struct metrics_row) == 72 &&
                   sizeof(struct gauge) == 48,
               "these are stored as they are");

struct standing standing_load(struct checkpoint *state, uint32_t index) {
    struct standing was;
    struct archive *part = checkpoint_part(state, "standings");
    part->position = index * sizeof was;
    ARCHIVE(part, was);
    return was;
}

static void save_desks(const struct station *post, struct checkpoint *state) {
    struct archive *part = checkpoint_part(state, "standings");
    for (const struct desk *of = post->desks; of < post->desks + post->work->set.workers; of++) {
        struct standing now = {of->steps, of->requests, of->allowance, of->left, of->waiting, of->converged,
                               0};
        ARCHIVE(part, now);
    }
}

static void load_desks(struct station *post, struct checkpoint *state, const struct resumption *how) {
    post->granted = post->steps;
    for (uint32_t index = 0; !how->new_workers && index < post->work->set.workers; index++) {
        const struct standing was = standing_load(state, index);
        struct desk *of = &post->desks[index];
        *of = (struct desk){.role = of->role,
                            .steps = was.steps,
                            .requests = was.requests,
                            .left = was.left || how->lost,
                            .waiting = was.waiting && !how->lost,
                            .joining = standing_joins(&was, how),
                            .converged = was.converged};
        of->allowance = of->left || was.allowance < was.steps ? was.steps : was.allowance;
        of->allowance += standing_gains_step(&was, how, index);
        post->granted += of->allowance - of->steps;
        post->remaining += !of->left;
        post->waiting += of->waiting;
        post->converged += of->converged && !of->role->source;
        post->trainers_through += of->left && !of->joining && !of->role->source;
    }
}

/* Its workers in order, and then NONE. With `forgets`, they are read and not lined up. */
static void archive_line(struct station *post, struct waiting_line *side, struct archive *part,
                         bool forgets) {
    const bool loading = part->owner->loading;
    uint32_t *link = &side->first;
    for (uint32_t seen = 0; seen <= MAX_WORKERS && !part->owner->damaged; seen++) {
        uint32_t index = loading ? NONE : *link;
        uint64_t placed = index == NONE ? 0 : post->waiters[index].placed;
        ARCHIVE(part, index);
        if (index == NONE)
            return;
        ARCHIVE(part, placed);
        if (forgets)
            continue;
        if (index >= post->work->set.workers || !post->desks[index].waiting ||
            (loading && post->waiters[index].next != 0))
            break;
        if (loading) {
            post->waiters[index] = (struct waiter){.placed = placed, .next = NONE};
            side->last = *link = index;
        }
        link = &post->waiters[index].next;
    }
    part->owner->damaged = true;
}

static void archive_queue(struct station *post, struct queue *of, struct checkpoint *state, bool forgets) {
    struct archive *part = checkpoint_part(state, "queue.%s", of->spec->name);
    ARCHIVE(part, of->put);
    ARCHIVE(part, of->taken);
    ARCHIVE(part, of->dropped);
    archive_count(part, &of->count, of->spec->capacity);
    for (uint64_t i = 0; i < of->count; i++)
        archive_bytes(part, queue_record(of, i), of->spec->record_size);
    archive_line(post, &of->putters, part, forgets);
    archive_line(post, &of->takers, part, forgets);
}

void station_archive(struct station *post, struct checkpoint *state, const struct resumption *how) {
    const struct job *work = post->work;
    for (uint32_t i = 0; i < work->server_count; i++)
        if (post->servers[i].spec)
            server_archive(&post->servers[i], state, how);
    if (!how && !post->leads)
        return;
    struct archive *part = checkpoint_part(state, "station");
    ARCHIVE(part, post->steps);
    ARCHIVE(part, post->samples);
    ARCHIVE(part, post->updates);
    ARCHIVE(part, post->stopped);
    ARCHIVE(part, post->stopper);
    archive_bytes(part, post->gauges, work->metric_count * sizeof(struct gauge));
    if (how)
        load_desks(post, state, how);
    else
        save_desks(post, state);
    for (uint32_t i = 0; post->leads && i < work->queue_count; i++)
        archive_queue(post, &post->queues[i], state, how && (how->new_workers || how->lost));
}

bool station_reseat(struct station *post, const struct request *asked, struct answer *reply) {
    const struct request_header *head = &asked->head;
    struct desk *of = &post->desks[head->worker];
    of->asked = asked;
    of->reply = reply;
    if (is_for_queue(head)) {
        post->waiters[head->worker].asked = asked;
        post->waiters[head->worker].reply = reply;
        return true;
    }
    if (head->kind != REQUEST_PUSH)
        return false;
    struct seat *at = &post->servers[head->target].seats[role_seat(of->role, head->target, head->worker)];
    at->asked = asked;
    at->reply = reply;
    at->push.vector = &asked->vector;
    return at->peer.waiting;
}

void monitor_archive(struct monitor *watch, struct checkpoint *state) {
    struct archive *part = checkpoint_part(state, "monitor");
    ARCHIVE(part, watch->next_steps);
    ARCHIVE(part, watch->last_update);
    ARCHIVE(part, watch->reached);
    ARCHIVE(part, watch->disappointments);
    ARCHIVE(part, watch->best_row);
}
