/* The station and the monitor in a checkpoint. */
#include "core/engine/state.h"

_Static_assert(sizeof(standing) == 40 && sizeof(metrics_row) == 72 && sizeof(gauge) == 48,
               "these are stored as they are");

standing standing_load(checkpoint *state, uint32_t index) {
    standing was;
    archive *part = checkpoint_part(state, "standings");
    part->position = index * sizeof was;
    ARCHIVE(part, was);
    return was;
}

static void save_desks(const station *post, checkpoint *state) {
    archive *part = checkpoint_part(state, "standings");
    for (const desk *of = post->desks; of < post->desks + post->work->set.workers; of++) {
        standing now = {of->steps, of->requests, of->allowance, of->left, of->waiting, of->converged, 0};
        ARCHIVE(part, now);
    }
}

static void load_desks(station *post, checkpoint *state, const resumption *how) {
    post->granted = post->steps;
    for (uint32_t index = 0; !how->new_workers && index < post->work->set.workers; index++) {
        const standing was = standing_load(state, index);
        desk *of = &post->desks[index];
        *of = (desk){.role = of->role,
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
static void archive_line(station *post, waiting_line *side, archive *part, bool forgets) {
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
            post->waiters[index] = (waiter){.placed = placed, .next = NONE};
            side->last = *link = index;
        }
        link = &post->waiters[index].next;
    }
    part->owner->damaged = true;
}

static void archive_queue(station *post, queue *of, checkpoint *state, bool forgets) {
    archive *part = checkpoint_part(state, "queue.%s", of->spec->name);
    ARCHIVE(part, of->put);
    ARCHIVE(part, of->taken);
    ARCHIVE(part, of->dropped);
    archive_count(part, &of->count, of->spec->capacity);
    for (uint64_t i = 0; i < of->count; i++)
        archive_bytes(part, queue_record(of, i), of->spec->record_size);
    archive_line(post, &of->putters, part, forgets);
    archive_line(post, &of->takers, part, forgets);
}

void station_archive(station *post, checkpoint *state, const resumption *how) {
    const job *work = post->work;
    for (uint32_t i = 0; i < work->server_count; i++)
        if (post->servers[i].spec)
            server_archive(&post->servers[i], state, how);
    if (!how && !post->leads)
        return;
    archive *part = checkpoint_part(state, "station");
    ARCHIVE(part, post->steps);
    ARCHIVE(part, post->samples);
    ARCHIVE(part, post->updates);
    ARCHIVE(part, post->stopped);
    ARCHIVE(part, post->stopper);
    archive_bytes(part, post->gauges, work->metric_count * sizeof(gauge));
    if (how)
        load_desks(post, state, how);
    else
        save_desks(post, state);
    for (uint32_t i = 0; post->leads && i < work->queue_count; i++)
        archive_queue(post, &post->queues[i], state, how && (how->new_workers || how->lost));
}

bool station_reseat(station *post, const request *asked, answer *reply) {
    const request_header *head = &asked->head;
    desk *of = &post->desks[head->worker];
    of->asked = asked;
    of->reply = reply;
    if (is_for_queue(head)) {
        post->waiters[head->worker].asked = asked;
        post->waiters[head->worker].reply = reply;
        return true;
    }
    if (head->kind != REQUEST_PUSH)
        return false;
    seat *at = &post->servers[head->target].seats[role_seat(of->role, head->target, head->worker)];
    at->asked = asked;
    at->reply = reply;
    at->push.vector = &asked->vector;
    return at->peer.waiting;
}

void monitor_archive(monitor *watch, checkpoint *state) {
    archive *part = checkpoint_part(state, "monitor");
    ARCHIVE(part, watch->next_steps);
    ARCHIVE(part, watch->last_update);
    ARCHIVE(part, watch->reached);
    ARCHIVE(part, watch->disappointments);
    ARCHIVE(part, watch->best_row);
}
