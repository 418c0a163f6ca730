/* The start and the end of a training command. */
#include "core/run/session.h"

#include <signal.h>

#include "core/base/log.h"
#include "core/engine/checkpoint/fingerprints.h"
#include "core/engine/setup/setup.h"
#include "core/os/interrupt.h"
#include "core/run/final_summary.h"
#include "core/run/initial_metrics.h"
#include "core/run/snapshot.h"
#include "core/run/worker_rows.h"

json_t *session_peek_checkpoint(const struct session *session) {
    return session->request->resume ? checkpoint_peek(session->request->out) : NULL;
}

bool session_create_job(struct session *session, uint32_t rank, uint32_t ranks, json_t *metadata,
                        struct error *error) {
    const struct session_request *request = session->request;
    const struct environment environment = {.cores = cores_available(), .ranks = ranks, .rank = rank};
    const sspfw_value *config = settings_load(&session->arena, request->config_path, request->assignments,
                                              request->assignment_count, error);
    /* A resumed run reads its data as it did before, whatever has become of its first weights. */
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

static bool claim_folder(struct session *session, const char *name, enum claim_mode mode,
                         struct error *error) {
    session->claim = (struct claim){.job = &session->job,
                                    .config_path = session->request->config_path,
                                    .mode = session->request->force ? CLAIM_FORCE : mode};
    return folder_open(&session->folder, session->request->out, name, error) &&
           claim_inspect(&session->claim, &session->folder, &session->checkpoint, error);
}

bool session_inspect_folder(struct session *session, struct error *error) {
    const struct session_request *request = session->request;
    return !request->out || !path_exists(request->out) ||
           claim_folder(session, NULL, request->resume ? CLAIM_RESUME : CLAIM_EMPTY, error);
}

/* Version 0 is the first that is known to be finite. */
static bool keep_first_weights(struct run *run, struct error *error) {
    for (uint32_t i = 0; run->role.serves && i < run->job->server_count; i++) {
        struct server *server = &run->dispatcher.servers[i];
        if (server->spec && server_keeps_copies(server) &&
            !server_command(server, SHARD_KEEP_FINITE, NULL, error))
            return false;
    }
    return true;
}

bool session_build(struct session *session, struct rank_role role, struct error *error) {
    struct job *job = &session->job;
    const bool resumes = session->checkpoint.loading;
    if (resumes &&
        !resumption_plan(&session->resumption, job, &session->checkpoint, session->fingerprints, error))
        return false;
    struct run *run = session->run = arena_alloc(&session->arena, 1, sizeof *session->run);
    run->fingerprints = session->fingerprints;
    if (!run_create(run, job, role, error))
        return false;
    job_free_initial_weights(job);
    if (!keep_first_weights(run, error))
        return false;
    session->contexts = arena_alloc(&session->arena, run->threads, sizeof *session->contexts);
    for (uint32_t i = 0; i < run->threads; i++)
        if (!thread_context_create(&session->contexts[i], job, run->threads, error))
            return false;
    return (!resumes ||
            run_load(run, &session->checkpoint, &session->resumption, &session->positions, error)) &&
           (!role.serves || dispatcher_admit_plugin_workers(&run->dispatcher, error));
}

bool session_claim_folder(struct session *session, const char *name, struct error *error) {
    return session->folder.path || claim_folder(session, name, CLAIM_EMPTY, error);
}

bool session_open(struct session *session, const char *name, struct error *error) {
    struct run_folder *folder = &session->folder;
    const bool resumes = session->checkpoint.loading;
    if (!session_claim_folder(session, name, error) ||
        (session->claim.resumes &&
         !claim_check_progress(&session->claim, folder, session->run->dispatcher.steps,
                               session->resumption.budget_changed, error)))
        return false;
    interrupt_catch();
    signal(SIGPIPE, SIG_IGN); /* a run outlives whatever reads its messages */
    if (!claim_clear(&session->claim, folder, error))
        return false;
    resumption_describe(&session->resumption, &session->job, &session->checkpoint, session->fingerprints);
    interim_report_start(&session->run->interim_report, folder, session->request->write_report);
    return recorder_start(&session->run->recorder, session->run->job, folder, session->fingerprints,
                          resumes ? &session->positions : NULL, error) &&
           worker_rows_write(&session->job, folder, error);
}

void session_evaluate_first(struct session *session) {
    if (!session->checkpoint.loading &&
        !initial_metrics_write(session->run, &session->folder, &session->run->error))
        session->run->stopping = true;
}

int session_finish(struct session *session, struct error *error) {
    const struct results *results = &session->results;
    struct run *run = session->run;
    interim_report_wait(&run->interim_report);
    results_write(&session->results, run, &session->folder);
    final_summary_show(results, run);
    const char *path = folder_current_path(&session->folder);
    if (results->summarized)
        session->request->write_report(path, folder_file(&session->folder, REPORT_FILE).path, &run->error);
    if (results->saved)
        log_note("results    %s", path);
    if (results->status == RUN_INTERRUPTED && run->checkpoints.folder)
        log_note("to go on, run it again with --out %s --resume", path);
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
    if (session->run) {
        interim_report_wait(&session->run->interim_report);
        run_destroy(session->run);
    }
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
