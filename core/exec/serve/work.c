/* `sspfw work`: finding the server, building the same job, and finding the server again after a loss. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/hash.h"
#include "core/base/log.h"
#include "core/base/minmax.h"
#include "core/engine/checkpoint/fingerprints.h"
#include "core/engine/setup/setup.h"
#include "core/exec/serve/host.h"
#include "core/exec/serve/serve.h"
#include "core/os/interrupt.h"
#include "core/store/json.h"

static const double closing_seconds = 2; /* that the server gets to receive the last messages */

struct work {
    struct host host;
    const struct work_options *options;
    const sspfw_value *config; /* as the user gave it */
    double timeout;            /* seconds of silence after which the server counts as lost */
    struct connection *connection;
    struct session session;
    int plan_file;         /* a memfd with the plan, which is the checkpoint in MESSAGE_WELCOME; or -1 */
    uint64_t welcome_hash; /* of the welcome that the session was built for */
    bool has_joined;       /* the process has been part of the run, on any connection */
    bool ended;            /* MESSAGE_END has come */
};

static void send_text(struct work *work, enum message_kind kind, const char *text) {
    connection_send(work->connection,
                    &(struct outgoing_message){kind, 0, &(struct span){text, strlen(text)}, 1, SPANS_COPIED});
}

static void take_end(struct work *work, struct received_message *message, struct error *error) {
    struct arena scratch = {0};
    const char *reason = received_read_any(message, &scratch, &(uint64_t){0});
    const uint32_t status = message->header.number;
    work->ended = true;
    if (status == STATUS_DONE)
        log_note("%s", reason ? reason : "");
    else
        error_record(error, status == STATUS_BAD_INPUT ? STATUS_BAD_INPUT : STATUS_FAILED, "%s",
                     reason ? reason : "");
    arena_free(&scratch);
}

/* False if the server sends something else or is lost, or if a signal comes. Free the message either way. */
static bool expect(struct work *work, enum message_kind kind, struct received_message *message,
                   struct error *error) {
    while (!connection_wait(work->connection, 1, message))
        if (interrupt_signal() || connection_loss(work->connection))
            return false;
    if (message->header.kind == MESSAGE_END)
        take_end(work, message, error);
    else if (message->header.kind != kind)
        fail(error, "the server sent a message of kind %u out of turn", message->header.kind);
    return message->header.kind == kind;
}

static void discard_job(struct work *work) {
    host_destroy(&work->host);
    session_reset(&work->session);
    if (work->plan_file >= 0)
        close(work->plan_file);
    work->plan_file = -1;
}

/* The plan is put in a file, because a dataset reads a long schema from the path of the checkpoint. */
static bool open_plan(struct work *work, struct span plan, struct error *error) {
    work->plan_file = memfd_create("plan", MFD_CLOEXEC);
    if (work->plan_file < 0 || pwrite(work->plan_file, plan.bytes, plan.size, 0) != (ssize_t)plan.size)
        return fail(error, "cannot keep the server's plan in memory: %s", strerror(errno));
    const char *fault = checkpoint_open_file(&work->session.checkpoint, work->plan_file);
    return !fault || fail(error, "cannot use the server's plan, as %s", fault);
}

/* A config without `workers` gets the server's number, since this machine may have other cores. A process
 * that has been part of the run follows a resume with other workers or another budget. */
static bool create_job(struct work *work, const struct greeting *greeting, struct error *error) {
    struct session *session = &work->session;
    struct arena *arena = &session->arena;
    const struct environment environment = {.cores = cores_available(), .only_hosts = true};
    const sspfw_value *config = work->config;
    if (work->has_joined && greeting->resumed)
        config =
            config_with_extent(arena, config, json_object_get(session->checkpoint.metadata, "extent"), error);
    else if (!section_value(config, "workers") && !section_value(config, "roles"))
        config = config_assign(arena, config, arena_printf(arena, "workers=%u", greeting->workers), error);
    if (greeting->resumed)
        reading_restore(&session->job.reading, session->checkpoint.metadata,
                        arena_printf(arena, "/proc/self/fd/%d", work->plan_file));
    return config &&
           job_create(&session->job, config, path_stem(arena, session->request->config_path), &environment,
                      error) &&
           session_fingerprint(session, error);
}

/* Makes the job, unless this process has made it for the same welcome before. */
static bool take_welcome(struct work *work, struct received_message *message, struct arena *scratch,
                         struct error *error) {
    struct greeting greeting = {0};
    uint64_t size = 0;
    const char *bytes = received_read_any(message, scratch, &size);
    if (bytes)
        memcpy(&greeting, bytes, min_u64(size, sizeof greeting));
    if (strncmp(greeting.release, PACKAGE_VERSION, sizeof greeting.release) != 0)
        return refuse(error, "the server has release %.31s of sspfw, and this process " PACKAGE_VERSION,
                      greeting.release);
    struct span plan = {0};
    plan.bytes = received_read_any(message, scratch, &plan.size);
    if (!plan.bytes)
        return fail(error, "the server's welcome is malformed");
    const uint64_t hash = hash_bytes(plan.bytes, plan.size, hash_bytes(&greeting, sizeof greeting, 0));
    if (work->plan_file >= 0 && hash == work->welcome_hash)
        return true;
    discard_job(work);
    work->welcome_hash = hash;
    return open_plan(work, plan, error) && create_job(work, &greeting, error);
}

static const char *own_name(struct arena *arena) {
    char machine[65] = "";
    gethostname(machine, sizeof machine - 1);
    return arena_printf(arena, "pid %d on %s", (int)getpid(), machine);
}

static void send_hello(struct work *work, struct arena *scratch) {
    json_t *hello = json_pack("{s:O, s:o, s:o}", "fingerprints", work->session.fingerprints, "config",
                              json_string_nocheck(config_inline(scratch, work->session.job.settings.config)),
                              "name", json_readable(own_name(scratch)));
    char *text = json_dumps(hello, JSON_COMPACT);
    json_decref(hello);
    send_text(work, MESSAGE_HELLO, text ? text : "");
    free(text);
}

/* The plan says how a run that was resumed with other workers has divided its rows and its budget. */
static bool build_run(struct work *work, struct error *error) {
    struct session *session = &work->session;
    struct job *job = &session->job;
    if (!resumption_plan(&session->resumption, job, &session->checkpoint, session->fingerprints, error))
        return false;
    checkpoint_free(&session->checkpoint);
    session->checkpoint = (struct checkpoint){0};
    const uint64_t threads = work->options->threads ? work->options->threads : job->environment.cores;
    const struct rank_role role = {.threads = (uint32_t)min_u64(threads, 4096),
                                   .workers = job->settings.workers,
                                   .starts_empty = true,
                                   .rank = SINGLE_PROCESS};
    return session_build(session, role, error) &&
           host_create(&work->host, session->run, session->contexts, error);
}

static bool join(struct work *work, struct error *error) {
    struct arena scratch = {0};
    struct received_message welcome = {0}, start = {0};
    bool ok = expect(work, MESSAGE_WELCOME, &welcome, error) && take_welcome(work, &welcome, &scratch, error);
    if (ok)
        send_hello(work, &scratch);
    ok = ok && expect(work, MESSAGE_START, &start, error) && (work->session.run || build_run(work, error));
    received_free(&welcome);
    received_free(&start);
    arena_free(&scratch);
    return ok && !interrupt_signal();
}

/* Returns whether the server was lost, so that another connection should be tried. */
static bool use_connection(struct work *work, struct error *error) {
    struct arena *arena = &work->session.arena;
    const bool joined = join(work, error);
    if (joined) {
        const struct run *run = work->session.run;
        work->has_joined = true;
        log_note("%s: hosting workers on %u thread%s", run->job->settings.name, run->threads,
                 run->threads == 1 ? "" : "s");
        host_execute(&work->host, work->connection);
        if (error_propagate(error, &run->error) && work->host.has_deferred)
            take_end(work, &work->host.deferred, error);
    }
    if (error->status != STATUS_DONE && !work->ended)
        send_text(work, MESSAGE_FAILED,
                  joined ? error->message : arena_printf(arena, "%s (%s)", error->message, own_name(arena)));
    const bool retries = error->status == STATUS_DONE && !work->ended && !interrupt_signal();
    if (retries)
        log_warning("lost the server: %s. Waiting up to %g s for it", connection_loss(work->connection),
                    work->options->give_up_after);
    connection_close(work->connection, retries ? 0 : closing_seconds);
    if (work->host.pool.run)
        host_clear(&work->host);
    return retries;
}

/* Finds the mistakes that need neither the server nor the data, before the process waits for either. */
static bool check_config(struct work *work, struct error *error) {
    struct job *job = &work->session.job;
    const struct environment environment = environment_here();
    const bool ok = job_read_config(job, work->config, "run", &environment, error);
    work->timeout = ok && setting(&job->settings, "executor")->integer == EXECUTOR_SERVE
                        ? setting(&job->settings, "executor.timeout")->number
                        : DEFAULT_SERVE_TIMEOUT;
    discard_job(work);
    return ok;
}

int work_for_server(const struct session_request *request, const struct work_options *options,
                    struct error *error) {
    struct arena arena = {0};
    struct work *work = arena_alloc(&arena, 1, sizeof *work);
    work->options = options;
    work->session.request = request;
    work->plan_file = -1;
    work->config =
        settings_load(&arena, request->config_path, request->assignments, request->assignment_count, error);
    const bool is_valid = work->config && check_config(work, error);
    const struct connection_options connecting = {.join_file = options->join_file,
                                                  .give_up_after = options->give_up_after,
                                                  .timeout = work->timeout,
                                                  .max_message_bytes = memory_installed()};
    interrupt_catch();
    signal(SIGPIPE, SIG_IGN);
    while (is_valid && (work->connection = connection_open(&connecting, error)) &&
           use_connection(work, error))
        continue;
    discard_job(work);
    arena_free(&arena);
    if (interrupt_signal() && error->status == STATUS_DONE)
        return 128 + interrupt_signal();
    return error->status;
}
