/* Passing each request to its server or queue, and writing the answers. */
#include "core/engine/server/dispatcher.h"

#include "core/base/minmax.h"

bool dispatcher_create(struct dispatcher *dispatcher, const struct job *job, uint32_t rank,
                       struct error *error) {
    const uint32_t workers = job->settings.workers;
    struct arena *arena = &dispatcher->arena;
    dispatcher->job = job;
    dispatcher->stopped_by = NONE;
    dispatcher->is_leader = rank_is_leader(rank);
    dispatcher->ready.workers = arena_alloc(arena, workers, sizeof(uint32_t));
    dispatcher->abandoned.workers =
        arena_alloc(arena, job->main_server->chooses ? workers : 0, sizeof(uint32_t));
    dispatcher->workers = arena_alloc(arena, workers, sizeof(struct dispatcher_worker));
    for (uint32_t index = 0; index < workers; index++)
        dispatcher->workers[index] = (struct dispatcher_worker){
            .role = job_role(job, index), .left = true, .joining = true, .unserved = true};
    dispatcher->unserved = workers;
    dispatcher->metrics = arena_alloc(arena, job->metric_count, sizeof(struct metric_totals));
    dispatcher->queues = arena_alloc(arena, job->queue_count, sizeof(struct queue));
    dispatcher->servers = arena_alloc(arena, job->server_count, sizeof(struct server));
    dispatcher->main_server = &dispatcher->servers[job->main_server->index];
    for (uint32_t i = 0; i < job->server_count; i++) {
        struct server *server = &dispatcher->servers[i];
        server->ready = &dispatcher->ready;
        server->abandoned = &dispatcher->abandoned;
        server->metrics = dispatcher->metrics + job->servers[i].first_metric;
        if (rank_hosts(rank, &job->servers[i]) && !server_create(server, &job->servers[i], rank, error))
            return false;
    }
    for (uint32_t i = 0; dispatcher->is_leader && i < job->queue_count; i++)
        if (!queue_create(&dispatcher->queues[i], arena, &job->queues[i], dispatcher->workers,
                          &dispatcher->ready, error))
            return false;
    return true;
}

static void add_worker(struct dispatcher *dispatcher, struct dispatcher_worker *worker) {
    worker->joining = worker->left = false;
    dispatcher->remaining++;
}

bool dispatcher_admit_plugin_workers(struct dispatcher *dispatcher, struct error *error) {
    for (uint32_t index = 0; index < dispatcher->job->settings.workers; index++) {
        struct dispatcher_worker *worker = &dispatcher->workers[index];
        if (!worker->joining || !worker->role->plugin)
            continue;
        add_worker(dispatcher, worker);
        for (uint32_t i = 0; i < dispatcher->job->server_count; i++) {
            const uint32_t pusher = role_pusher_number(worker->role, i, index);
            if (dispatcher->servers[i].spec && pusher != NONE &&
                !server_admit(&dispatcher->servers[i], pusher, error))
                return false;
        }
    }
    return true;
}

/* Call it after a server has acted. `version` is the one that it had before. */
static void note_changes(struct dispatcher *dispatcher, const struct server *server, uint64_t version) {
    dispatcher->updates += server->abi.version - version;
    if (server->stopped)
        dispatcher->stopped = true;
}

static bool forward_to_server(struct dispatcher *dispatcher, struct server *server,
                              const struct dispatcher_worker *worker, enum verdict *verdict,
                              struct error *error) {
    const uint64_t version = server->abi.version;
    const uint32_t pusher =
        role_pusher_number(worker->role, server->spec->index, worker->request->header.worker);
    const bool ok = server_handle(server, pusher, worker->request, worker->answer, verdict, error);
    note_changes(dispatcher, server, version);
    return ok;
}

bool dispatcher_notify(struct dispatcher *dispatcher, struct notice notice, struct error *error) {
    struct server *server =
        notice.kind == NOTICE_TIMER ? &dispatcher->servers[notice.subject] : dispatcher->main_server;
    const uint64_t version = server->abi.version;
    const bool ok = server_notify(server, notice, error);
    note_changes(dispatcher, server, version);
    return ok;
}

void dispatcher_set_time(struct dispatcher *dispatcher, double time) {
    for (uint32_t i = 0; i < dispatcher->job->server_count; i++)
        if (dispatcher->job->servers[i].policy->as.policy.timer)
            dispatcher->servers[i].abi.time = fmax(dispatcher->servers[i].abi.time, time);
}

double dispatcher_next_timer(const struct dispatcher *dispatcher, struct notice *notice) {
    double first = INFINITY;
    for (uint32_t i = 0; dispatcher->job->has_timers && i < dispatcher->job->server_count; i++) {
        if (!dispatcher->servers[i].spec || dispatcher->servers[i].timer >= first)
            continue;
        first = dispatcher->servers[i].timer;
        if (notice)
            *notice = (struct notice){NOTICE_TIMER, i};
    }
    return first;
}

static bool handle_leave(struct dispatcher *dispatcher, struct dispatcher_worker *worker,
                         enum verdict *verdict, struct error *error) {
    dispatcher->remaining -= !worker->left;
    worker->left = true;
    dispatcher->unserved -= worker->unserved;
    worker->unserved = false;
    worker->converged = worker->request->header.converged;
    dispatcher->converged += worker->converged && !worker->role->plugin;
    dispatcher->built_in_finished += !worker->role->plugin;
    if (worker->allowance > worker->steps) { /* other workers may have the steps that it did not take */
        dispatcher->granted -= worker->allowance - worker->steps;
        worker->allowance = worker->steps;
    }
    for (uint32_t i = 0; i < dispatcher->job->server_count; i++)
        if (dispatcher->servers[i].spec && worker->role->first_pusher[i] != NONE &&
            !forward_to_server(dispatcher, &dispatcher->servers[i], worker, verdict, error))
            return false;
    return true;
}

static void add_metric_reports(struct dispatcher *dispatcher, const struct request *request) {
    const struct metric_report *reports = request->payload;
    for (const struct metric_report *report = reports; report < reports + request->header.value_count;
         report++)
        metric_add(&dispatcher->metrics[report->metric], report,
                   dispatcher->job->metrics[report->metric].latest);
}

/* Handles a report, a save or a stop, which are answered at once. */
static bool handle_immediate(struct dispatcher *dispatcher, const struct request *request,
                             struct error *error) {
    const struct request_header *header = &request->header;
    if (header->kind == REQUEST_REPORT)
        add_metric_reports(dispatcher, request);
    if (header->kind == REQUEST_SAVE && (!dispatcher->stopped || dispatcher->stopped_by == header->worker)) {
        struct server *server = &dispatcher->servers[header->target];
        float *values = (float *)request->payload;
        if (!server_choose(server, &(struct parameters){values, values + server->spec->layout->weights},
                           header->base_version, error))
            return false;
    }
    if (header->kind == REQUEST_STOP && !dispatcher->stopped) {
        dispatcher->stopped = true;
        dispatcher->stopped_by = header->worker;
    }
    ready_list_add(&dispatcher->ready, header->worker);
    return true;
}

bool dispatcher_handle(struct dispatcher *dispatcher, const struct request *request, struct answer *answer,
                       enum verdict *verdict, struct error *error) {
    const struct request_header *header = &request->header;
    struct dispatcher_worker *worker = &dispatcher->workers[header->worker];
    worker->request = request;
    worker->answer = answer;
    worker->requests++;
    worker->waiting = header->kind != REQUEST_LEAVE;
    dispatcher->waiting += worker->waiting;
    if (!dispatcher_drops(dispatcher, header)) {
        worker->steps += header->worker_steps;
        dispatcher->steps += header->worker_steps;
        dispatcher->samples += header->samples;
    }
    if (header->kind == REQUEST_JOIN && worker->left)
        add_worker(dispatcher, worker);
    bool ok = true;
    if (is_for_server(header))
        ok = forward_to_server(dispatcher, &dispatcher->servers[header->target], worker, verdict, error);
    else if (header->kind == REQUEST_LEAVE)
        ok = handle_leave(dispatcher, worker, verdict, error);
    else if (is_for_queue(header))
        queue_receive(&dispatcher->queues[header->target], request, answer);
    else
        ok = handle_immediate(dispatcher, request, error);
    /* If all remaining workers wait, and some have left or the run has been stopped, the queues release
     * theirs so that the run can end. With all workers present, it is a deadlock. */
    if (dispatcher->ready.count == 0 && dispatcher->is_leader &&
        dispatcher->waiting == dispatcher->remaining &&
        (dispatcher->remaining < dispatcher->job->settings.workers || dispatcher->stopped))
        for (uint32_t i = 0; i < dispatcher->job->queue_count; i++)
            queue_release(&dispatcher->queues[i]);
    return ok;
}

/* The most that a worker may be granted of the steps that are `left`, while some workers have had none. If
 * there is a step for each of those, it is held back for them; and if their first pushes cannot all be full,
 * they get even shares. */
static uint64_t fair_limit(struct dispatcher *dispatcher, struct dispatcher_worker *worker, uint64_t wanted,
                           uint64_t left) {
    const bool is_first = worker->unserved;
    const uint64_t others = dispatcher->unserved -= is_first;
    worker->unserved = false;
    if (left < others + is_first)
        return left;
    return is_first && others > 0 && wanted >= (left + others - 1) / others ? (left + others) / (others + 1)
                                                                            : left - others;
}

/* Returns the worker's new allowance. `train.steps` is handed out with the answers, one push's worth at a
 * time, so the total is exact although no worker knows what the others do. */
static uint64_t grant(struct dispatcher *dispatcher, struct dispatcher_worker *worker) {
    const uint64_t total = dispatcher->job->settings.steps;
    if (total == NO_LIMIT || dispatcher->main_server->population)
        return NO_LIMIT;
    const struct request_header *header = &worker->request->header;
    const uint64_t ahead = (uint64_t)header->steps_per_push * (worker->role->overlap ? 2 : 1);
    const uint64_t wanted = worker->steps + (ahead < header->steps_left ? ahead : header->steps_left);
    const uint64_t left = total > dispatcher->granted ? total - dispatcher->granted : 0;
    uint64_t more = wanted > worker->allowance ? wanted - worker->allowance : 0;
    more = min_u64(more, dispatcher->unserved > 0 ? fair_limit(dispatcher, worker, more, left) : left);
    dispatcher->granted += more;
    return worker->allowance += more;
}

static void answer_one(struct dispatcher *dispatcher, uint32_t index) {
    struct dispatcher_worker *worker = &dispatcher->workers[index];
    const struct request_header *header = &worker->request->header;
    worker->waiting = false;
    dispatcher->waiting--;
    if (is_for_server(header))
        server_answer(&dispatcher->servers[header->target],
                      role_pusher_number(worker->role, header->target, index), worker->request,
                      worker->answer);
    worker->answer->header.allowance = grant(dispatcher, worker);
}

/* With thousands of ready workers, none is in the cache. So each level of pointers is prefetched a few
 * workers ahead. */
void dispatcher_answer_ready(struct dispatcher *dispatcher) {
    const uint32_t *ready = dispatcher->ready.workers, count = dispatcher->ready.count, ahead = 3;
    for (uint32_t i = 0; i < count; i++) {
        if (i + 3 * ahead < count) {
            const struct dispatcher_worker *soon = &dispatcher->workers[ready[i + 2 * ahead]],
                                           *next = &dispatcher->workers[ready[i + ahead]];
            prefetch(&dispatcher->workers[ready[i + 3 * ahead]], sizeof(struct dispatcher_worker));
            prefetch(soon->request, sizeof *soon->request);
            prefetch(soon->answer, sizeof *soon->answer);
            if (next->request->header.kind == REQUEST_PUSH)
                prefetch(next->answer->values.weights, next->request->header.wanted_count * sizeof(float));
        }
        answer_one(dispatcher, ready[i]);
    }
}

const struct server *dispatcher_diverged_server(const struct dispatcher *dispatcher) {
    for (uint32_t i = 0; i < dispatcher->job->server_count; i++)
        if (dispatcher->servers[i].divergence.cause)
            return &dispatcher->servers[i];
    return NULL;
}

void dispatcher_destroy(struct dispatcher *dispatcher) {
    for (uint32_t i = 0; dispatcher->servers && i < dispatcher->job->server_count; i++)
        server_destroy(&dispatcher->servers[i]);
    arena_free(&dispatcher->arena);
}
