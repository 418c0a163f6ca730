/* One request or notice on its way through the dispatcher, into the records, and on to the checks for
 * divergence. */
#include "core/run/exchange.h"

#include <inttypes.h>
#include <math.h>

#include "core/os/clock.h"
#include "core/run/shards.h"

static const uint64_t first_pushes = 4; /* their loss is the baseline for the warning that it has grown */

/* How things stood when a request arrived, and what came of it. */
struct arrival {
    uint64_t version;                /* the server's */
    struct participant *participant; /* whose push it is, under a policy that chooses */
    bool is_dropped;
    enum verdict verdict;
};

/* Adds the push to the losses and to trace.csv. */
static bool record_push(struct run *run, const struct request_header *header, const struct arrival *arrival,
                        double now) {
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
    if (arrival->participant) {
        arrival->participant->compute_seconds += times->sent_finished - times->sent_started;
        arrival->participant->wait_seconds += now - times->sent_finished;
    }
    if (run->recorder.trace_rows_left == 0)
        return true;
    const struct trace_row row = {.time = now,
                                  .transit = now - times->sent,
                                  .started = times->sent_started,
                                  .finished = times->sent_finished,
                                  .base_version = header->base_version,
                                  .version = arrival->version,
                                  .worker =
                                      arrival->participant ? arrival->participant->number : header->worker,
                                  .steps = header->steps,
                                  .loss = (float)(header->loss / header->finite_steps),
                                  .verdict = (uint16_t)arrival->verdict,
                                  .server = (uint16_t)header->target};
    return recorder_push(&run->recorder, &row, &run->error);
}

static enum event_kind event_of(const struct run *run, const struct request_header *header) {
    if (header->kind == REQUEST_LEAVE)
        return EVENT_LEAVE;
    if (header->kind == REQUEST_JOIN)
        return EVENT_REJOIN;
    if (run->dispatcher.workers[header->worker].role->plugin)
        return header->worker_steps ? EVENT_STEP : EVENT_REQUEST;
    return header->steps == header->steps_per_push ? EVENT_PUSH : EVENT_SHORT_PUSH;
}

/* Adds the request to the event log, from which a replay repeats the run. */
static bool record(struct run *run, const struct request_header *header, const struct arrival *arrival,
                   double now) {
    if (header->kind != REQUEST_LEAVE && header->kind != REQUEST_JOIN)
        times_note_request(&run->workers[header->worker].times, run->workers[header->worker].overlap, now);
    const struct event event = {.kind = arrival->is_dropped ? EVENT_SHORT_PUSH : event_of(run, header),
                                .worker = header->worker,
                                .steps = arrival->is_dropped ? 0 : header->worker_steps};
    return recorder_event(&run->recorder, &event, &run->error) &&
           (header->kind != REQUEST_PUSH || arrival->is_dropped || record_push(run, header, arrival, now));
}

static bool record_absences(struct presence_log *log) {
    const struct event event = {.kind = EVENT_ABSENT, .worker = log->online, .steps = log->offline};
    log->online = log->offline = 0;
    return event.steps == 0 || recorder_event(&log->run->recorder, &event, &log->run->error);
}

static bool ask_and_record(struct presence *presence, uint32_t number) {
    struct presence_log *log = (struct presence_log *)presence;
    const bool online = log->source->is_online(log->source, number);
    if (online && log->offline > 0)
        record_absences(log);
    ++*(online ? &log->online : &log->offline);
    return online;
}

void run_use_presence(struct run *run, struct presence *source) {
    run->presence = (struct presence_log){.presence.is_online = ask_and_record, .run = run, .source = source};
    if (run->dispatcher.main_server->population)
        run->dispatcher.main_server->population->presence = &run->presence.presence;
}

static bool set_time(struct run *run, double now) {
    const struct event event = {.kind = EVENT_TIME,
                                .time = run->replayed_end == RUN_STATUSES ? now : run->logged_time};
    dispatcher_set_time(&run->dispatcher, event.time);
    return recorder_event(&run->recorder, &event, &run->error);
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
    /* The joins at the start of a run are not in the log: a replay makes them by itself. */
    const bool is_logged = header->kind != REQUEST_JOIN || !dispatcher->workers[header->worker].left;
    struct arrival arrival = {.version = server->abi.version,
                              .participant =
                                  server->population ? server->workers[header->worker].participant : NULL,
                              .is_dropped = dispatcher_drops(dispatcher, header),
                              .verdict = VERDICT_INVALID};
    const bool timed = is_for_server(header) && server_timer_is_due(&totals->timer);
    const double start = timed ? clock_now() : 0;
    dispatcher_begin_event(dispatcher);
    if ((run->job->has_timers && is_logged && !set_time(run, now)) ||
        !dispatcher_handle(dispatcher, request, answer, &arrival.verdict, &run->error))
        return false;
    const double handled = timed ? clock_now() : 0;
    dispatcher_answer_ready(dispatcher);
    if (timed)
        server_timer_add(&totals->timer, handled - start, clock_now() - handled, dispatcher->steps);
    if (run->stall.events > 0 && !arrival.is_dropped)
        run->stall.events = 0;
    const struct server *last = header->kind == REQUEST_LEAVE ? server + run->job->server_count - 1 : server;
    return !dispatcher->is_leader ||
           ((!run->presence.source || record_absences(&run->presence)) &&
            (!is_logged || record(run, header, &arrival, now)) && check_for_end(run, server, last));
}

/* Without `train.seconds`, a run would never end if nobody got as far as a push. */
static bool check_progress(struct run *run, const struct server *server, struct notice notice, double now) {
    struct stall *stall = &run->stall;
    const bool is_endless = isinf(run->job->settings.seconds);
    const bool all_wait = run->dispatcher.waiting == run->dispatcher.remaining;
    stall->events += notice.kind == NOTICE_OFFLINE ? is_endless
                     : notice.kind == NOTICE_TIMER ? now == stall->timer_at || (is_endless && all_wait)
                                                   : 0;
    if (notice.kind == NOTICE_TIMER) {
        stall->events += is_endless ? run->dispatcher.abandoned.count : 0;
        stall->timer_at = now;
    }
    return stall->events < 2000 + 200 * (uint64_t)run->job->settings.workers ||
           run->replayed_end != RUN_STATUSES ||
           fail(
               &run->error,
               "the run gets nowhere at version %" PRIu64 ": %" PRIu64
               " times in a row, a worker went offline or was "
               "abandoned before it pushed, or the timer of policy `%s` achieved nothing. Allow more time or "
               "fewer steps for a push, or set `train.seconds` to go on regardless",
               server->abi.version, stall->events, server->spec->policy->name);
}

bool run_notify(struct run *run, struct notice notice, double now) {
    struct dispatcher *dispatcher = &run->dispatcher;
    struct server *server =
        notice.kind == NOTICE_TIMER ? &dispatcher->servers[notice.subject] : dispatcher->main_server;
    const struct event event = {.kind = (enum event_kind)(EVENT_TIMER + notice.kind),
                                .worker = notice.subject};
    dispatcher_begin_event(dispatcher);
    if ((run->job->has_timers && !set_time(run, now)) || !dispatcher_notify(dispatcher, notice, &run->error))
        return false;
    dispatcher_answer_ready(dispatcher);
    return !dispatcher->is_leader ||
           ((!run->presence.source || record_absences(&run->presence)) &&
            recorder_event(&run->recorder, &event, &run->error) && check_for_end(run, server, server) &&
            check_progress(run, server, notice, now));
}
