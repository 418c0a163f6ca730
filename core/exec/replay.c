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

static uint64_t steps_in(const struct event *event, const struct worker *worker) {
    return event->kind == EVENT_PUSH ? worker_max_steps(worker) : event->steps;
}

static bool is_possible(const struct run *run, const struct event *event) {
    if (event->worker >= run->job->settings.workers)
        return false;
    const struct worker *worker = &run->workers[event->worker].worker;
    if (worker->waiting || run->dispatcher.workers[event->worker].left)
        return false;
    if (event->kind == EVENT_LEAVE)
        return true;
    if (worker->plugin_worker && event->kind == EVENT_STEP)
        return event->steps > 0 && event->steps <= worker_max_steps(worker) &&
               !plugin_worker_has_request(worker->plugin_worker, false);
    if (worker->plugin_worker)
        return event->kind == EVENT_REQUEST && plugin_worker_has_request(worker->plugin_worker, true);
    const uint64_t steps = steps_in(event, worker);
    return event->kind < EVENT_LEAVE && steps > 0 && steps <= worker_max_steps(worker);
}

static bool replay_event(struct run *run, struct thread_context *context, const struct event *event,
                         double *origin) {
    struct run_worker *run_worker = &run->workers[event->worker];
    const bool leaves = event->kind == EVENT_LEAVE;
    run_worker->times.started = clock_now() - *origin;
    const uint64_t steps = leaves ? 0 : steps_in(event, &run_worker->worker);
    for (uint64_t step = 0; step < steps && (step == 0 || !interrupt_signal()); step++)
        if (!worker_step(&run_worker->worker, context, &run->error))
            return false;
    const double now = run->seconds = run_worker->times.sent = run_worker->times.finished =
        clock_now() - *origin;
    if (!run_worker_make_request(run_worker, leaves ? ACTION_LEAVE : ACTION_REQUEST, context, &run->error) ||
        !run_exchange(run, &run_worker->worker.request, run_worker->worker.answer, now))
        return false;
    for (uint32_t i = 0; i < run->dispatcher.ready.count; i++)
        run_worker_receive(&run->workers[run->dispatcher.ready.workers[i]], now);
    if (!run_evaluation_due(run))
        return true;
    const bool evaluated = run_evaluate(run, now);
    *origin = clock_now() - now;
    return evaluated;
}

bool replay_execute(struct run *run, struct thread_context *context, struct event_reader *log, uint64_t until,
                    bool *resumed) {
    *resumed = false;
    run->executor = "replay";
    if (!run_join(run, context))
        return false;
    struct progress progress = progress_start(run);
    double origin = clock_now() - run->seconds;
    struct event event;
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
        if (!is_possible(run, &event))
            return refuse(&run->error,
                          "event %" PRIu64 " of the log cannot happen in this run: the log is damaged, or "
                          "the config or a plugin has changed",
                          log->count);
        if (!replay_event(run, context, &event, &origin) || !interim_report_poll(run, run->seconds))
            return false;
        progress_poll(&progress, run, run->seconds);
    }
    return true;
}
