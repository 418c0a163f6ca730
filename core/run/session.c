/* The start and the end of a training command. */
#include "core/run/session.h"

#include <inttypes.h>
#include <signal.h>

#include "core/base/log.h"
#include "core/engine/checkpoint/fingerprints.h"
#include "core/engine/setup/setup.h"
#include "core/os/interrupt.h"
#include "core/run/final_summary.h"
#include "core/run/progress.h"
#include "core/run/snapshot.h"
#include "core/store/json.h"

static void note_fresh_start(struct run_folder *folder) {
    if (path_exists(folder_file(folder, SUMMARY_FILE)))
        log_warning("%s has no checkpoint, so the run starts from the beginning and replaces its results",
                    folder->path);
    else if (path_exists(folder_file(folder, CONFIG_FILE)))
        log_note("%s has no checkpoint, so the run starts from the beginning", folder->path);
}

bool session_create_job(struct session *session, uint32_t ranks, struct error *error) {
    const struct session_request *request = session->request;
    const struct environment environment = {.cores = cores_available(), .ranks = ranks};
    const sspfw_value *config = settings_load(&session->arena, request->config_path, request->assignments,
                                              request->assignment_count, error);
    /* A resumed run reads its data as it did before, whatever has become of its first weights. */
    json_t *metadata = request->resume ? checkpoint_peek(request->out) : NULL;
    if (metadata)
        reading_restore(&session->job.reading, metadata,
                        arena_printf(&session->arena, "%s/%s", request->out, CHECKPOINT_FILE));
    json_decref(metadata);
    return config && job_create(&session->job, config, path_stem(&session->arena, request->config_path),
                                &environment, error);
}

bool session_fingerprint(struct session *session, struct error *error) {
    session->fingerprints = job_fingerprints(&session->job, error);
    return session->fingerprints != NULL;
}

static bool spares(struct session *session, const char *input, const char *result, struct error *error) {
    const char *out = session->request->out;
    return !out || !path_same(input, arena_printf(&session->arena, "%s/%s", out, result)) ||
           refuse(error, "the results would replace %s, which this run reads; choose another --out", input);
}

/* A run's own config.yaml is written again with the same content, so --resume may read it. */
static bool spares_inputs(struct session *session, struct error *error) {
    const struct session_request *request = session->request;
    const struct job *job = &session->job;
    const bool own_config =
        request->resume && path_exists(arena_printf(&session->arena, "%s/%s", request->out, METRICS_FILE));
    bool spared = own_config || spares(session, request->config_path, CONFIG_FILE, error);
    for (const struct server_spec *spec = job->servers; spec < job->servers + job->server_count; spec++)
        for (uint32_t i = 0; spared && spec->init && i < job->server_count; i++)
            spared = spares(session, spec->init->text,
                            arena_printf(&session->arena, "%s.safetensors", job->servers[i].name), error);
    return spared;
}

bool session_inspect_folder(struct session *session, struct error *error) {
    if (!spares_inputs(session, error))
        return false;
    if (!session->request->resume)
        return true;
    if (!folder_lock(&session->folder, session->request->out, NULL, error) ||
        !checkpoint_read(&session->checkpoint, &session->folder, &session->saved.bytes, &session->saved.size,
                         error))
        return false;
    if (!session->saved.bytes)
        note_fresh_start(&session->folder);
    return true;
}

bool session_use_checkpoint(struct session *session, struct span saved, struct error *error) {
    if (saved.size == 0)
        return true;
    session->saved = saved;
    const char *fault = checkpoint_decode(&session->checkpoint, saved.bytes, saved.size);
    return !fault || fail(error, "cannot use the checkpoint: %s", fault);
}

bool session_build(struct session *session, struct rank_role role, struct error *error) {
    struct job *job = &session->job;
    const bool resumes = session->saved.bytes != NULL;
    if (resumes && !resumption_plan(&session->resumption, job, session->checkpoint.metadata,
                                    session->fingerprints, error))
        return false;
    struct run *run = session->run = arena_alloc(&session->arena, 1, sizeof *session->run);
    run->fingerprints = session->fingerprints;
    if (!run_create(run, job, role, error))
        return false;
    session->contexts = arena_alloc(&session->arena, run->threads, sizeof *session->contexts);
    for (uint32_t i = 0; i < run->threads; i++)
        if (!thread_context_create(&session->contexts[i], job, error))
            return false;
    return (!resumes ||
            run_load(run, &session->checkpoint, &session->resumption, &session->positions, error)) &&
           (!role.serves || dispatcher_admit_plugin_workers(&run->dispatcher, error));
}

static bool clear_folder(struct run_folder *folder, const struct job *job, bool force, struct error *error) {
    bool cleared = folder_clear(folder, force, error);
    for (uint32_t i = 0; cleared && i < job->server_count; i++)
        cleared = folder_clear_weights(folder, job->servers[i].name, force, error);
    return cleared;
}

bool session_open(struct session *session, const char *name, struct error *error) {
    struct run_folder *folder = &session->folder;
    const bool resumes = session->saved.bytes != NULL;
    interrupt_catch();
    signal(SIGPIPE, SIG_IGN); /* a run outlives whatever reads its messages */
    if ((!folder->path && !folder_lock(folder, session->request->out, name, error)) ||
        !(resumes ? folder_reopen(folder, error)
                  : clear_folder(folder, session->run->job,
                                 session->request->force || session->request->resume, error)))
        return false;
    if (session->resumption.workers_lost)
        json_object_set_new(session->fingerprints, "lost", json_true());
    return recorder_start(&session->run->recorder, session->run->job, folder, session->fingerprints,
                          resumes ? &session->positions : NULL, error);
}

static const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

/* Mending a plugin is a good reason to resume, and the bundled ones keep their meaning. */
static void warn_of_changes(struct session *session) {
    const struct job *job = session->run->job;
    const json_t *hashes = json_object_get(session->checkpoint.metadata, "plugins");
    for (const struct plugin *each = job->loader.plugins; each; each = each->next) {
        const json_t *then = json_object_get(hashes, path_stem(&session->arena, each->path));
        if (!each->bundled && then && !json_hash_is(then, each->hash))
            log_once(true, arena_printf(&session->arena, "%s has changed since the checkpoint was made",
                                        each->path));
    }
    if (session->resumption.budget_changed && (job->budget.planned_steps <= session->run->dispatcher.steps ||
                                               job->settings.seconds <= session->run->seconds))
        log_warning(
            "the budget is not the checkpoint's, and is already spent; to go on, resume with a larger one");
}

void session_announce(struct session *session) {
    struct run *run = session->run;
    const struct job *job = run->job;
    const struct settings *settings = &job->settings;
    const char *where = arena_printf(&session->arena, "on %u thread%s", run->threads, plural(run->threads));
    if (job->environment.ranks > 0)
        where = arena_printf(&session->arena, "and %u server%s on %u ranks", job->serving_ranks,
                             plural(job->serving_ranks), job->environment.ranks);
    else if (setting(settings, "executor")->integer == EXECUTOR_SIM)
        where = "in the simulator";
    if (job->has_named_servers)
        log_note("%s: %u worker%s %s", settings->name, settings->workers, plural(settings->workers), where);
    for (const struct server_spec *spec = job->servers; spec < job->servers + job->server_count; spec++) {
        char figure[FIGURE_BYTES];
        const char *what =
            arena_printf(&session->arena, "%s with %s weights, %s", spec->model_spec.plugin->name,
                         count_text(figure, (double)spec->layout->parameters), spec->policy->name);
        if (job->has_named_servers)
            log_note("  %s: %s", spec->name, what);
        else
            log_note("%s: %s, %u worker%s %s", settings->name, what, settings->workers,
                     plural(settings->workers), where);
    }
    if (session->saved.bytes)
        log_note("resuming at version %" PRIu64 ", after %" PRIu64 " steps",
                 run->dispatcher.main_server->abi.version, run->dispatcher.steps);
    if (session->saved.bytes)
        warn_of_changes(session);
    loader_warn_of_stale(&job->loader);
    if (session->resumption.workers_changed)
        log_warning("the checkpoint has %u worker%s, and this run %u. The server's state is kept, the "
                    "workers start afresh, and the remaining budget is divided among them",
                    session->resumption.old_workers, plural(session->resumption.old_workers),
                    settings->workers);
    run_start_checkpoints(run, &session->folder);
}

int session_finish(struct session *session, struct error *error) {
    const struct results *results = &session->results;
    struct run *run = session->run;
    results_write(&session->results, run, &session->folder);
    final_summary_show(results, run);
    if (path_exists(folder_file(&session->folder, SUMMARY_FILE)))
        session->request->write_report(session->folder.path, folder_file(&session->folder, REPORT_FILE),
                                       &run->error);
    if (results->saved)
        log_note("results    %s", session->folder.path);
    if (results->status == RUN_INTERRUPTED && run->checkpoints.folder)
        log_note("to go on, run it again with --out %s --resume", session->folder.path);
    if (!error_propagate(error, &run->error))
        return error->status;
    if (results->status == RUN_DIVERGED)
        fail(error, "%s", results->message);
    return interrupt_signal() ? 128 + interrupt_signal() : error->status;
}

void session_reset(struct session *session) {
    for (uint32_t i = 0; session->contexts && i < session->run->threads; i++)
        thread_context_destroy(&session->contexts[i]);
    results_free(&session->results);
    if (session->run)
        run_destroy(session->run);
    checkpoint_free(&session->checkpoint);
    json_decref(session->fingerprints);
    job_destroy(&session->job);
    arena_free(&session->arena);
    *session = (struct session){.request = session->request, .folder = session->folder};
}

void session_destroy(struct session *session) {
    session_reset(session);
    folder_close(&session->folder);
}
