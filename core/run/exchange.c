/* One request on its way through the dispatcher, into the records, and on to the checks for divergence. */
#include "core/run/exchange.h"

#include <math.h>

#include "core/os/clock.h"
#include "core/run/evaluation.h"
#include "core/run/shards.h"

static const uint64_t first_pushes = 4; /* their loss is the baseline for the warning that it has grown */

/* Adds the push to the losses and to trace.csv. `version` is the server's when the push arrived. */
static bool record_push(struct run *run, const struct request_header *header, uint64_t version,
                        enum verdict verdict, double now) {
    const struct worker_times *times = &run->workers[header->worker].times;
    struct server_totals *totals = &run->server_totals[header->target];
    if (run->dispatcher.servers[header->target].steps <= first_pushes * header->steps_per_push)
        totals->first_loss = fmax(totals->first_loss, header->loss / header->finite_steps);
    if (!isnan(header->loss)) {
        totals->since_evaluation.sum += header->loss;
        totals->since_evaluation.steps += header->finite_steps;
        totals->since_progress.sum += header->loss;
        totals->since_progress.steps += header->finite_steps;
    }
    if (run->recorder.trace_rows_left == 0)
        return true;
    const struct trace_row row = {.time = now,
                                  .transit = now - times->sent,
                                  .started = times->sent_started,
                                  .finished = times->sent_finished,
                                  .base_version = header->base_version,
                                  .version = version,
                                  .worker = header->worker,
                                  .steps = header->steps,
                                  .loss = (float)(header->loss / header->finite_steps),
                                  .verdict = (uint16_t)verdict,
                                  .server = (uint16_t)header->target};
    return recorder_push(&run->recorder, &row, &run->error);
}

static enum event_kind event_of(const struct run *run, const struct request_header *header) {
    if (header->kind == REQUEST_LEAVE)
        return EVENT_LEAVE;
    if (run->dispatcher.workers[header->worker].role->plugin)
        return header->worker_steps ? EVENT_STEP : EVENT_REQUEST;
    return header->steps == header->steps_per_push ? EVENT_PUSH : EVENT_SHORT_PUSH;
}

/* Adds the request to the event log, from which a replay repeats the run. */
static bool record(struct run *run, const struct request_header *header, uint64_t version,
                   enum verdict verdict, double now) {
    if (header->kind == REQUEST_JOIN)
        return true;
    if (header->kind != REQUEST_LEAVE)
        times_note_request(&run->workers[header->worker].times, run->workers[header->worker].overlap, now);
    const struct event event = {
        .kind = event_of(run, header), .worker = header->worker, .steps = header->worker_steps};
    return recorder_event(&run->recorder, &event, &run->error) &&
           (header->kind != REQUEST_PUSH || record_push(run, header, version, verdict, now));
}

/* After a request that may have changed the servers from `first` to `last`: checks those that are due for
 * divergence, and stops the workers if the run is over. */
static bool check_for_end(struct run *run, struct server *first, const struct server *last) {
    bool ends = run->dispatcher.stopped || dispatcher_built_in_finished(&run->dispatcher);
    for (struct server *server = first; server <= last; server++) {
        if (server->divergence.check_due && !shards_check(run, server))
            return false;
        ends = ends || server->divergence.cause;
    }
    if (ends)
        run->stopping = true;
    return true;
}

bool run_exchange(struct run *run, const struct request *request, struct answer *answer, double now) {
    const struct request_header *header = &request->header;
    struct dispatcher *dispatcher = &run->dispatcher;
    const uint32_t target = is_for_server(header) ? header->target : 0;
    struct server *server = &dispatcher->servers[target];
    struct server_totals *totals = &run->server_totals[target];
    const uint64_t version = server->abi.version;
    const bool timed = is_for_server(header) && server_timer_is_due(&totals->timer);
    const double start = timed ? clock_now() : 0;
    enum verdict verdict = VERDICT_INVALID;
    dispatcher->ready.count = 0;
    if (!dispatcher_handle(dispatcher, request, answer, &verdict, &run->error))
        return false;
    const double handled = timed ? clock_now() : 0;
    dispatcher_answer_ready(dispatcher);
    if (timed)
        server_timer_add(&totals->timer, handled - start, clock_now() - handled, dispatcher->steps);
    const struct server *last = header->kind == REQUEST_LEAVE ? server + run->job->server_count - 1 : server;
    return !dispatcher->is_leader ||
           (record(run, header, version, verdict, now) && check_for_end(run, server, last));
}

bool run_join(struct run *run, struct thread_context *context) {
    for (uint32_t index = 0; index < run->job->settings.workers; index++) {
        struct run_worker *run_worker = &run->workers[index];
        struct worker *worker = &run_worker->worker;
        enum verdict unused = VERDICT_INVALID;
        if (worker->joining) {
            run->dispatcher.ready.count = 0;
            if (!worker_join(worker, context, &run->error) ||
                !dispatcher_handle(&run->dispatcher, &worker->request, worker->answer, &unused, &run->error))
                return false;
            dispatcher_answer_ready(&run->dispatcher);
            run_worker->times.started = run_worker->times.finished = run->seconds;
            run_worker->answer_due = true;
        }
        if (run_worker->answer_due)
            run_worker_receive(run_worker, run->seconds);
    }
    return !run_evaluation_due(run) || run_evaluate(run, run->seconds);
}
