/* The dispatcher, its queues and the monitor in a checkpoint. The format names the dispatcher's part
 * "station", and that of its workers "standings". */
#include "core/engine/checkpoint/state.h"

_Static_assert(sizeof(struct stored_worker) == 40 && sizeof(struct metrics_row) == 72 &&
                   sizeof(struct metric_totals) == 48,
               "these are stored as they are");

struct stored_worker stored_worker_load(struct checkpoint *checkpoint, uint32_t index) {
    struct stored_worker stored;
    struct archive *part = checkpoint_part(checkpoint, "standings");
    part->position = index * sizeof stored;
    ARCHIVE(part, stored);
    return stored;
}

static void save_workers(const struct dispatcher *dispatcher, struct checkpoint *checkpoint) {
    struct archive *part = checkpoint_part(checkpoint, "standings");
    for (uint32_t index = 0; index < dispatcher->job->settings.workers; index++) {
        const struct dispatcher_worker *worker = &dispatcher->workers[index];
        struct stored_worker stored = {.steps = worker->steps,
                                       .requests = worker->requests,
                                       .allowance = worker->allowance,
                                       .left = worker->left,
                                       .waiting = worker->waiting,
                                       .converged = worker->converged};
        ARCHIVE(part, stored);
    }
}

static void load_workers(struct dispatcher *dispatcher, struct checkpoint *checkpoint,
                         const struct resumption *resumption) {
    dispatcher->granted = dispatcher->steps;
    for (uint32_t index = 0; !resumption->workers_changed && index < dispatcher->job->settings.workers;
         index++) {
        const struct stored_worker stored = stored_worker_load(checkpoint, index);
        struct dispatcher_worker *worker = &dispatcher->workers[index];
        *worker = (struct dispatcher_worker){.role = worker->role,
                                             .steps = stored.steps,
                                             .requests = stored.requests,
                                             .left = stored.left || resumption->workers_lost,
                                             .waiting = stored.waiting && !resumption->workers_lost,
                                             .joining = stored_worker_joins(&stored, resumption),
                                             .converged = stored.converged};
        worker->allowance = worker->left || stored.allowance < stored.steps ? stored.steps : stored.allowance;
        worker->allowance += stored_worker_gains_step(&stored, resumption, index);
        worker->unserved = worker->joining || (!worker->left && worker->allowance == 0);
        dispatcher->unserved -= !worker->unserved;
        dispatcher->granted += worker->allowance - worker->steps;
        dispatcher->remaining += !worker->left;
        dispatcher->waiting += worker->waiting;
        dispatcher->converged += worker->converged && !worker->role->plugin;
        dispatcher->built_in_finished += worker->left && !worker->joining && !worker->role->plugin;
    }
}

/* The waiting workers in order, and then NONE. With `discard`, they are read but not put on the list. */
static void archive_wait_list(struct dispatcher *dispatcher, struct wait_list *list, struct archive *part,
                              bool discard) {
    const bool loading = part->owner->loading;
    uint32_t *link = &list->first;
    for (uint32_t seen = 0; seen <= MAX_WORKERS && !part->owner->damaged; seen++) {
        uint32_t index = loading ? NONE : *link;
        uint64_t records_put = index == NONE ? 0 : dispatcher->workers[index].records_put;
        ARCHIVE(part, index);
        if (index == NONE)
            return;
        ARCHIVE(part, records_put);
        if (discard)
            continue;
        if (index >= dispatcher->job->settings.workers || !dispatcher->workers[index].waiting ||
            (loading && dispatcher->workers[index].next_waiting != 0))
            break;
        if (loading) {
            dispatcher->workers[index].records_put = records_put;
            dispatcher->workers[index].next_waiting = NONE;
            list->last = *link = index;
        }
        link = &dispatcher->workers[index].next_waiting;
    }
    part->owner->damaged = true;
}

static void archive_queue(struct dispatcher *dispatcher, struct queue *queue, struct checkpoint *checkpoint,
                          bool discard) {
    struct archive *part = checkpoint_part(checkpoint, "queue.%s", queue->spec->name);
    ARCHIVE(part, queue->put);
    ARCHIVE(part, queue->taken);
    ARCHIVE(part, queue->dropped);
    archive_count(part, &queue->count, queue->spec->capacity);
    for (uint64_t i = 0; i < queue->count; i++)
        archive_array(part, queue_record(queue, i), queue->spec->record_size);
    archive_wait_list(dispatcher, &queue->putters, part, discard);
    archive_wait_list(dispatcher, &queue->takers, part, discard);
}

void dispatcher_archive(struct dispatcher *dispatcher, struct checkpoint *checkpoint,
                        const struct resumption *resumption) {
    const struct job *job = dispatcher->job;
    for (uint32_t i = 0; i < job->server_count; i++)
        if (dispatcher->servers[i].spec)
            server_archive(&dispatcher->servers[i], checkpoint, resumption);
    if (!resumption && !dispatcher->is_leader)
        return;
    struct archive *part = checkpoint_part(checkpoint, "station");
    ARCHIVE(part, dispatcher->steps);
    ARCHIVE(part, dispatcher->samples);
    ARCHIVE(part, dispatcher->updates);
    ARCHIVE(part, dispatcher->stopped);
    ARCHIVE(part, dispatcher->stopped_by);
    archive_bytes(part, dispatcher->metrics, job->metric_count * sizeof(struct metric_totals));
    if (resumption)
        load_workers(dispatcher, checkpoint, resumption);
    else
        save_workers(dispatcher, checkpoint);
    for (uint32_t i = 0; dispatcher->is_leader && i < job->queue_count; i++)
        archive_queue(dispatcher, &dispatcher->queues[i], checkpoint,
                      resumption && (resumption->workers_changed || resumption->workers_lost));
}

bool dispatcher_restore_request(struct dispatcher *dispatcher, const struct request *request,
                                struct answer *answer) {
    const struct request_header *header = &request->header;
    struct dispatcher_worker *worker = &dispatcher->workers[header->worker];
    worker->request = request;
    worker->answer = answer;
    if (header->kind != REQUEST_PUSH &&
        !(header->kind == REQUEST_JOIN && dispatcher->main_server->population))
        return is_for_queue(header);
    const uint32_t number = role_pusher_number(worker->role, header->target, header->worker);
    const struct server *server = &dispatcher->servers[header->target];
    struct server_worker *pusher = &server->workers[number];
    pusher->request = request;
    pusher->answer = answer;
    server_attach_request(server, pusher);
    return pusher->peer.waiting;
}

void monitor_archive(struct monitor *monitor, struct checkpoint *checkpoint) {
    struct archive *part = checkpoint_part(checkpoint, "monitor");
    ARCHIVE(part, monitor->next_steps);
    ARCHIVE(part, monitor->last_update);
    ARCHIVE(part, monitor->target_reached);
    ARCHIVE(part, monitor->evaluations_without_gain);
    ARCHIVE(part, monitor->best_row);
    if (monitor_stops_on_metric(monitor)) {
        checkpoint->needs_format_2 = true;
        ARCHIVE(checkpoint_part(checkpoint, "best_metric"), monitor->best);
    } else {
        monitor->best = monitor->best_row.validation_loss;
    }
}
