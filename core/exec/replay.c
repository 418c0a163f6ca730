/* The replay executor: each worker takes exactly the steps that the log records, and the dispatcher gets the
 * requests in the log's order. Nothing else in a run depends on timing, so the result is the same. */
#include <inttypes.h>

#include "core/exec/executors.h"
#include "core/os/clock.h"
#include "core/os/interrupt.h"
#include "core/run/evaluation.h"
#include "core/run/exchange.h"
#include "core/run/progress.h"
#include "core/store/json.h"

/* The answers that the original run got in the next event when it asked who was online. */
struct logged_presence {
    struct presence presence; /* first, so that its call can cast it */
    struct event *absences;
    uint64_t count, capacity, used;
};

static bool was_online(struct presence *presence, uint32_t number) {
    (void)number;
    struct logged_presence *logged = (struct logged_presence *)presence;
    if (logged->used == logged->count)
        return true;
    struct event *absence = &logged->absences[logged->used];
    if (absence->worker > 0) {
        absence->worker--;
        return true;
    }
    logged->used += --absence->steps == 0;
    return false;
}

static uint64_t steps_in(const struct event *event, const struct worker *worker) {
    return event->kind == EVENT_PUSH ? worker_max_steps(worker) : event->steps;
}

static bool is_notice(const struct event *event) {
    return event->kind >= EVENT_TIMER && event->kind <= EVENT_OFFLINE;
}

static bool is_possible_notice(const struct run *run, const struct event *event) {
    const struct server *server = run->dispatcher.main_server;
    if (event->kind == EVENT_TIMER)
        return event->worker < run->job->server_count &&
               isfinite(run->dispatcher.servers[event->worker].timer);
    return server->population &&
           (event->kind == EVENT_WAKE || (event->worker < server->abi.workers &&
                                          server->abi.peer(&server->abi, (uint32_t)event->worker)->busy));
}

static bool is_possible(const struct run *run, const struct event *event) {
    if (is_notice(event))
        return is_possible_notice(run, event);
    if (event->worker >= run->job->settings.workers)
        return false;
    const struct worker *worker = &run->workers[event->worker].worker;
    if (event->kind == EVENT_RESTART)
        return true;
    if (run->dispatcher.workers[event->worker].left || worker->waiting ||
        worker->restarting != (event->kind == EVENT_REJOIN))
        return false;
    if (event->kind == EVENT_REJOIN || event->kind == EVENT_LEAVE)
        return event->kind == EVENT_REJOIN || !worker->is_slot;
    if (worker->plugin_worker && event->kind == EVENT_STEP)
        return event->steps > 0 && event->steps <= worker_max_steps(worker) &&
               !plugin_worker_has_request(worker->plugin_worker, false);
    if (worker->plugin_worker)
        return event->kind == EVENT_REQUEST && plugin_worker_has_request(worker->plugin_worker, true);
    const uint64_t steps = steps_in(event, worker);
    const bool is_abandoned =
        worker->is_slot && !run->dispatcher.main_server->workers[event->worker].participant;
    return event->kind < EVENT_LEAVE && (steps == 0) == is_abandoned && steps <= worker_max_steps(worker);
}

static bool replay_request(struct run *run, struct thread_context *context, const struct event *event,
                           double origin) {
    struct run_worker *run_worker = &run->workers[event->worker];
    run_worker->times.started = clock_now() - origin;
    const uint64_t steps = steps_in(event, &run_worker->worker);
    for (uint64_t step = 0; step < steps && (step == 0 || !interrupt_signal()); step++)
        if (!worker_step(&run_worker->worker, context, &run->error))
            return false;
    if (run_worker->worker.is_slot && steps == 0)
        run_abandon(run, (uint32_t)event->worker);
    run->seconds = run_worker->times.sent = run_worker->times.finished = clock_now() - origin;
    return run_worker_make_request(run_worker, event->kind == EVENT_LEAVE ? ACTION_LEAVE : ACTION_REQUEST,
                                   context, &run->error) &&
           run_exchange(run, &run_worker->worker.request, run_worker->worker.answer, run->seconds);
}

static bool replay_event(struct run *run, struct thread_context *context, const struct event *event,
                         double *origin) {
    if (event->kind == EVENT_RESTART)
        return run_restart_worker(run, (uint32_t)event->worker);
    if (!(is_notice(event)
              ? run_notify(run, (struct notice){event->kind - EVENT_TIMER, (uint32_t)event->worker},
                           run->seconds)
              : replay_request(run, context, event, *origin)))
        return false;
    const double now = run->seconds;
    for (uint32_t i = 0; i < run->dispatcher.ready.count; i++)
        run_worker_receive(&run->workers[run->dispatcher.ready.workers[i]], now);
    if (!run_evaluation_due(run))
        return true;
    const bool evaluated = run_evaluate(run, now);
    *origin = clock_now() - now;
    return evaluated;
}

/* Takes in an event that only describes the next. False if it is another. */
static bool take_description(struct run *run, struct logged_presence *presence, const struct event *event) {
    if (event->kind == EVENT_TIME && isfinite(event->time)) {
        run->logged_time = event->time;
        return true;
    }
    if (event->kind != EVENT_ABSENT || event->steps == 0)
        return false;
    presence->absences =
        arena_grow(&run->arena, presence->absences, &presence->capacity, presence->count + 1, sizeof *event);
    presence->absences[presence->count++] = *event;
    return true;
}

bool replay_execute(struct run *run, struct thread_context *context, struct event_reader *log, uint64_t until,
                    bool *resumed) {
    *resumed = false;
    run->executor = "replay";
    if (!run_join(run, context))
        return false;
    struct progress progress = progress_start(run);
    double origin = clock_now() - run->seconds;
    struct logged_presence *presence = arena_alloc(&run->arena, 1, sizeof *presence);
    presence->presence.is_online = was_online;
    run_use_presence(run, &presence->presence);
    struct event event = {0};
    while (run->dispatcher.main_server->abi.version < until && !interrupt_signal() &&
           events_next(log, &event) && event.kind != EVENT_END) {
        if (event.kind == EVENT_RESUME) {
            *resumed =
                !json_same_member(log->header, run->fingerprints, "extent") ||
                json_is_true(json_object_get(log->header, "lost")) ||
                json_object_get(log->header, "servers") ||
                (run->job->environment.replays_revision_1 && json_object_get(log->header, "data_revision"));
            if (*resumed)
                return true;
            continue;
        }
        if (take_description(run, presence, &event))
            continue;
        if (!is_possible(run, &event))
            return refuse(&run->error,
                          "event %" PRIu64 " of the log cannot happen in this run: the log is damaged, or "
                          "the config or a plugin has changed",
                          log->count);
        if (!replay_event(run, context, &event, &origin) || !interim_report_poll(run, run->seconds))
            return false;
        presence->count = presence->used = 0;
        progress_poll(&progress, run, run->seconds);
    }
    /* A policy that chooses leaves no trace in the log of why its run was over, such as `train.seconds`. */
    if (event.kind == EVENT_END && event.status < RUN_INTERRUPTED)
        run->stopping = true;
    return true;
}
