/* `sspfw serve`: its start, its loop and its end. */
#include "core/base/log.h"
#include "core/base/minmax.h"
#include "core/base/shell.h"
#include "core/exec/serve/serving.h"
#include "core/os/clock.h"
#include "core/os/interrupt.h"
#include "core/run/evaluation.h"
#include "core/run/exchange.h"
#include "core/run/progress.h"
#include "core/run/snapshot.h"

static const double longest_wait = 0.1;  /* seconds between two looks at signals and the checkpoint timer */
static const double closing_seconds = 2; /* that the processes get to receive their last messages */

/* The state of the server's main loop. */
struct loop {
    struct serving *serving;
    struct progress progress;
    double read_at;    /* the real time at which run->seconds was last set */
    bool stop_sent;    /* the processes have had MESSAGE_STOP */
    bool said_waiting; /* the user has been told that no process is left */
    bool training;     /* `progress` has been started */
};

/* The training clock stands still while no worker can compute, and during evaluations and checkpoints. */
static bool clock_runs(const struct serving *serving) {
    return serving->started && serving->ready > 0 && !serving->collecting;
}

static void read_clock(struct loop *loop, bool has_run) {
    const double now = clock_now();
    loop->serving->run->seconds += has_run ? now - loop->read_at : 0;
    loop->read_at = now;
}

static void take_event(struct serving *serving, struct peer_event *event) {
    if (event->type == PEER_ADMITTED) {
        admission_welcome(serving, event->peer);
        return;
    }
    struct process *process = serving->processes;
    while (process && process->peer != event->peer)
        process = process->next;
    const uint32_t kind = event->message.header.kind;
    const char *fault = !process                   ? NULL
                        : event->type == PEER_GONE ? event->reason
                        : kind == MESSAGE_REQUEST  ? requests_take(serving, process, &event->message)
                        : kind == MESSAGE_STATE    ? hosting_take_state(serving, process, &event->message)
                                                   : admission_take(serving, process, &event->message);
    if (fault)
        process_lose(serving, process, fault, false);
    if (event->type == PEER_MESSAGE)
        received_free(&event->message);
}

static bool has_all_states(const struct serving *serving) {
    for (const struct process *process = serving->processes; process; process = process->next)
        if (process->awaited_states > 0)
            return false;
    return true;
}

/* A held answer is first copied to its worker, so it is saved as written and not yet received. */
static void write_checkpoint(struct serving *serving) {
    struct run *run = serving->run;
    for (uint32_t index = 0; run->checkpoints.folder && index < run->job->settings.workers; index++)
        if (serving->workers[index].answer_held)
            answer_copy(run->workers[index].worker.answer, &serving->workers[index].received, run->job);
    run_checkpoint(run, NULL, NULL);
}

/* Acts on the budget, a signal and the timer of checkpoints. */
static void supervise(struct loop *loop) {
    struct serving *serving = loop->serving;
    struct run *run = serving->run;
    if (run->seconds >= run->job->settings.seconds)
        run->stopping = true;
    for (struct process *process = run->stopping && !loop->stop_sent ? serving->processes : NULL; process;
         process = process->next)
        if (process->stage >= PROCESS_READY)
            serving_send(serving, process, MESSAGE_STOP, 0, NULL, 0);
    loop->stop_sent = run->stopping;
    serving->ending =
        run_is_over(run) || interrupt_signal() || serving->pending_failure.status != STATUS_DONE;
    if (!serving->collecting && (serving->ending || (clock_runs(serving) && run_checkpoint_due(run))))
        serving->collecting = serving->unsettled = true;
    if (!serving->unsettled)
        return;
    serving->unsettled = false;
    hosting_settle(serving);
    admission_let_leave(serving);
    process_log_flush(serving, &run->error);
}

static void show_progress(struct loop *loop) {
    struct serving *serving = loop->serving;
    const bool waits = serving->started && serving->ready == 0 && !serving->ending;
    if (waits && !loop->said_waiting)
        log_warning("no process is left, so the run waits at version %llu for one to join",
                    (unsigned long long)serving->run->dispatcher.main_server->abi.version);
    loop->said_waiting = waits;
    if (!loop->training && serving->started)
        loop->progress = progress_start(serving->run);
    loop->training = serving->started;
    if (clock_runs(serving))
        progress_poll(&loop->progress, serving->run, serving->run->seconds);
}

/* Runs a timer that is due, or else waits for a process's message. */
static void handle_next(struct loop *loop) {
    struct serving *serving = loop->serving;
    struct run *run = serving->run;
    const bool runs = clock_runs(serving);
    struct notice timer = {0};
    const double timer_at = dispatcher_next_timer(&run->dispatcher, &timer);
    if (runs && timer_at <= run->seconds) {
        if (run_notify(run, timer, run->seconds))
            requests_answer_ready(serving);
        read_clock(loop, runs);
    } else if (runs && isinf(timer_at) && run->dispatcher.waiting == run->dispatcher.remaining) {
        run_deadlock(run);
    } else {
        const double next = run->stopping ? timer_at : fmin(timer_at, run->job->settings.seconds);
        struct peer_event event = {0};
        const bool came = listener_wait(
            serving->listener, runs ? fmin(longest_wait, next - run->seconds) : longest_wait, &event);
        read_clock(loop, runs);
        if (came)
            take_event(serving, &event);
    }
}

static void serve_until_over(struct serving *serving) {
    struct run *run = serving->run;
    struct loop loop = {.serving = serving, .read_at = clock_now()};
    while (run->error.status == STATUS_DONE) {
        if (run_evaluation_due(run) && !interrupt_signal()) {
            run_evaluate(run, run->seconds);
            read_clock(&loop, false);
        }
        supervise(&loop);
        if (serving->collecting && has_all_states(serving)) {
            write_checkpoint(serving);
            if (serving->ending)
                break;
            serving->collecting = false;
            serving->unsettled = true;
            read_clock(&loop, false);
            continue;
        }
        show_progress(&loop);
        if (interim_report_poll(run, run->seconds))
            handle_next(&loop);
    }
    error_propagate(&run->error, &serving->pending_failure);
}

/* After a signal the processes are told nothing, so that they wait for `sspfw serve --resume`. */
static void dismiss_all(struct serving *serving) {
    const struct error *error = &serving->run->error;
    const bool has_failed = error->status != STATUS_DONE;
    const char *reason = has_failed
                             ? arena_printf(&serving->run->arena, "the run has failed: %s", error->message)
                         : run_is_over(serving->run) ? "the run has ended"
                                                     : NULL;
    while (serving->processes)
        process_dismiss(serving, serving->processes, has_failed ? STATUS_FAILED : STATUS_DONE, reason);
}

/* The most bytes in a process's message: several times the largest worker's state or request. */
static uint64_t message_limit(const struct job *job) {
    uint64_t limit = job->settings.built_in_workers < job->settings.population ? 1 << 30 : 16 << 20;
    for (const struct server_spec *spec = job->servers; spec < job->servers + job->server_count; spec++)
        limit += (spec->layout->weights + spec->layout->buffers) * sizeof(float) *
                 (32ULL + answer_vectors(spec) + 2ULL * push_vectors(spec));
    for (const struct queue_spec *spec = job->queues; spec < job->queues + job->queue_count; spec++)
        limit += 4 * spec->capacity * spec->record_size;
    return limit;
}

static bool start_listening(struct serving *serving, struct session *session, const char *listen,
                            const char *advertise, struct error *error) {
    const struct settings *settings = &session->job.settings;
    const sspfw_value *encrypt = setting(settings, "executor.encrypt");
    const uint64_t limit = message_limit(&session->job);
    const struct listener_options options = {
        .listen = listen,
        .advertise = advertise,
        .resume = session->request->resume,
        .encrypt = !encrypt || encrypt->integer,
        .timeout = setting_or(settings, "executor.timeout", DEFAULT_SERVE_TIMEOUT),
        .max_message_bytes = limit,
        .max_backlog_bytes = limit * min_u64(settings->workers, max_u64(1, memory_installed() / limit))};
    serving->listener = listener_open(&session->folder, &options, error);
    return serving->listener != NULL;
}

static bool check_executor(const struct settings *settings, struct error *error) {
    const sspfw_value *executor = setting(settings, "executor");
    if (settings->shards > 1)
        return refuse_at(
            error, setting(settings, "executor.shards"),
            "`sspfw serve` has one server process, and no `shards`; for those, use `sspfw launch`");
    return executor->integer == EXECUTOR_AUTO || executor->integer == EXECUTOR_SERVE ||
           refuse_at(error, executor,
                     "under `sspfw serve` the executor must be `serve` or `auto`, not `%s`; add --set "
                     "executor=serve",
                     executor->text);
}

static void announce(const struct serving *serving, struct session *session) {
    const struct address *address = listener_address(serving->listener);
    session_announce(session);
    if (run_is_over(serving->run))
        return;
    log_note("listening on %s:%u, and waiting for %u process%s. Start each with:", address->host,
             address->port, serving->needed, serving->needed == 1 ? "" : "es");
    const struct session_request *request = session->request;
    struct arena *arena = &session->arena;
    const char *flags = "";
    for (size_t i = 0; i < request->assignment_count; i++)
        flags = arena_printf(arena, "%s --set %s", flags, shell_word(arena, request->assignments[i]));
    log_note("  sspfw work %s --join %s%s", shell_word(arena, request->config_path),
             shell_word(arena, folder_file(&session->folder, JOIN_FILE).path), flags);
}

static void train(struct serving *serving, struct session *session) {
    struct run *run = serving->run;
    const struct settings *settings = &run->job->settings;
    run->executor = "serve";
    serving->workers = arena_alloc(&run->arena, settings->workers, sizeof *serving->workers);
    serving->list = arena_alloc(&run->arena, settings->workers, sizeof *serving->list);
    serving->needed = run->dispatcher.steps > 0 ? 1 : (uint32_t)setting_or(settings, "executor.wait_for", 1);
    admission_prepare(serving, session->checkpoint.loading);
    session_evaluate_first(session);
    const bool joined = process_log_open(serving, &session->folder, &run->error) &&
                        run_join(run, session->contexts) && run_wake(run) && requests_prepare(serving);
    announce(serving, session);
    run_start_checkpoints(run, &session->folder);
    if (joined)
        serve_until_over(serving);
    dismiss_all(serving);
    output_close(&serving->log, &run->error);
}

int train_as_server(const struct session_request *request, const char *listen, const char *advertise,
                    struct error *error) {
    struct session session = {.request = request};
    const struct job *job = &session.job;
    struct serving serving = {0};
    const bool opened = session_create_job(&session, 0, 0, session_peek_checkpoint(&session), error) &&
                        check_executor(&job->settings, error) && session_fingerprint(&session, error) &&
                        session_inspect_folder(&session, error) &&
                        session_build(&session, rank_role_single(job, 1), error) &&
                        session_claim_folder(&session, job->settings.name, error) &&
                        start_listening(&serving, &session, listen, advertise, error) &&
                        session_open(&session, job->settings.name, error);
    serving.run = session.run;
    if (opened)
        train(&serving, &session);
    listener_close(serving.listener, closing_seconds);
    const int status = opened ? session_finish(&session, error) : error->status;
    session_destroy(&session);
    return status;
}
