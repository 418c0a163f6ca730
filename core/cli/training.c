/* The start and the end of a training command. */
#include "core/cli/training.h"

#include "core/base/log.h"
#include "core/engine/trained.h"
#include "core/exec/interrupt.h"
#include "core/exec/progress.h"
#include "core/exec/snapshot.h"
#include "core/report/report.h"

#include <inttypes.h>
#include <signal.h>

static void note_fresh_start(struct run_folder *folder) {
    if (path_exists(folder_file(folder, SUMMARY_FILE)))
        log_warning("%s has no checkpoint, so the run starts from the beginning and replaces its results",
                    folder->path);
    else if (path_exists(folder_file(folder, CONFIG_FILE)))
        log_note("%s has no checkpoint, so the run starts from the beginning", folder->path);
}

bool training_prepare(struct training *session, const struct job *work, const struct arguments *given,
                      struct error *error) {
    session->prints = job_fingerprints(work, error);
    if (!session->prints || !given || !(given->given & FLAG_RESUME))
        return session->prints != NULL;
    if (!folder_lock(&session->folder, given->out, NULL, error) ||
        !checkpoint_read(&session->state, &session->folder, &session->saved.bytes, &session->saved.size,
                         error))
        return false;
    if (!session->saved.bytes)
        note_fresh_start(&session->folder);
    return true;
}

bool training_adopt(struct training *session, struct piece saved, struct error *error) {
    if (saved.size == 0)
        return true;
    session->saved = saved;
    const char *fault = checkpoint_decode(&session->state, saved.bytes, saved.size);
    return !fault || fail(error, "cannot use the checkpoint: %s", fault);
}

bool training_build(struct training *session, struct job *work, struct duty cast, struct error *error) {
    const bool resumes = session->saved.bytes != NULL;
    if (resumes && !resumption_plan(&session->how, work, session->state.facts, session->prints, error))
        return false;
    struct run *all = session->all = arena_alloc(&session->arena, 1, sizeof *session->all);
    all->prints = session->prints;
    if (!run_create(all, work, cast, error))
        return false;
    session->lanes = arena_alloc(&session->arena, all->threads, sizeof *session->lanes);
    for (uint32_t i = 0; i < all->threads; i++)
        if (!lane_create(&session->lanes[i], work, error))
            return false;
    return (!resumes || run_load(all, &session->state, &session->how, &session->marks, error)) &&
           (!cast.serves || station_admit(&all->post, error));
}

static bool clear_folder(struct run_folder *folder, const struct job *work, bool force, struct error *error) {
    bool cleared = folder_clear(folder, force, error);
    for (uint32_t i = 0; cleared && i < work->server_count; i++)
        cleared = folder_clear_weights(folder, work->servers[i].name, force, error);
    return cleared;
}

bool training_open(struct training *session, const struct arguments *given, const char *name,
                   struct error *error) {
    struct run_folder *folder = &session->folder;
    const bool resumes = session->saved.bytes != NULL;
    interrupt_catch();
    signal(SIGPIPE, SIG_IGN); /* a run outlives whatever reads its messages */
    if ((!folder->path && !folder_lock(folder, given->out, name, error)) ||
        !(resumes
              ? folder_reopen(folder, error)
              : clear_folder(folder, session->all->work, given->given & (FLAG_FORCE | FLAG_RESUME), error)))
        return false;
    if (session->how.lost)
        json_object_set_new(session->prints, "lost", json_true());
    return recorder_start(&session->all->files, session->all->work, folder, session->prints,
                          resumes ? &session->marks : NULL, error);
}

static const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

/* Mending a plugin is a good reason to resume, and the bundled ones keep their meaning. */
static void warn_of_changes(struct training *session) {
    const struct job *work = session->all->work;
    const json_t *hashes = json_object_get(session->state.facts, "plugins");
    for (const struct plugin *each = work->plugins.opened; each; each = each->next) {
        const json_t *then = json_object_get(hashes, path_stem(&session->arena, each->path));
        if (!each->bundled && then && !json_hash_is(then, each->hash))
            log_once(true, arena_printf(&session->arena, "%s has changed since the checkpoint was made",
                                        each->path));
    }
    if (session->how.reopened &&
        (work->planned_steps <= session->all->post.steps || work->set.seconds <= session->all->seconds))
        log_warning(
            "the budget is not the checkpoint's, and is already spent; to go on, resume with a larger one");
}

void training_announce(struct training *session) {
    struct run *all = session->all;
    const struct job *work = all->work;
    const struct settings *set = &work->set;
    const char *where = arena_printf(&session->arena, "on %u thread%s", all->threads, plural(all->threads));
    if (work->shared.ranks > 0)
        where = arena_printf(&session->arena, "and %u server%s on %u ranks", work->serving_ranks,
                             plural(work->serving_ranks), work->shared.ranks);
    else if (setting(set, "executor")->integer == EXECUTOR_SIM)
        where = "in the simulator";
    if (work->named)
        log_note("%s: %u worker%s %s", set->name, set->workers, plural(set->workers), where);
    for (const struct server_spec *spec = work->servers; spec < work->servers + work->server_count; spec++) {
        char figure[FIGURE_BYTES];
        const char *what =
            arena_printf(&session->arena, "%s with %s weights, %s", spec->recipe.source->name,
                         count_text(figure, (double)spec->plan->parameters), spec->policy->name);
        if (work->named)
            log_note("  %s: %s", spec->name, what);
        else
            log_note("%s: %s, %u worker%s %s", set->name, what, set->workers, plural(set->workers), where);
    }
    if (session->saved.bytes)
        log_note("resuming at version %" PRIu64 ", after %" PRIu64 " steps", all->post.main->face.version,
                 all->post.steps);
    if (session->saved.bytes)
        warn_of_changes(session);
    loader_warn_of_stale(&work->plugins);
    if (session->how.new_workers)
        log_warning("the checkpoint has %u worker%s, and this run %u. The server's state is kept, the "
                    "workers start afresh, and the remaining budget is divided among them",
                    session->how.old_workers, plural(session->how.old_workers), set->workers);
    run_start_checkpoints(all, &session->folder);
}

static bool spares(struct arguments *given, const char *input, const char *result, struct error *error) {
    return !given->out || !path_same(input, arena_printf(&given->arena, "%s/%s", given->out, result)) ||
           refuse(error, "the results would replace %s, which this run reads; choose another --out", input);
}

/* A run's own config.yaml is written again with the same content, so --resume may read it. */
bool training_spares_inputs(struct arguments *given, const struct job *work, struct error *error) {
    const bool own_config = given->given & FLAG_RESUME &&
                            path_exists(arena_printf(&given->arena, "%s/%s", given->out, METRICS_FILE));
    bool spared = own_config || spares(given, given->operands[0], CONFIG_FILE, error);
    for (const struct server_spec *spec = work->servers; spec < work->servers + work->server_count; spec++)
        for (uint32_t i = 0; spared && spec->init && i < work->server_count; i++)
            spared = spares(given, spec->init->text,
                            arena_printf(&given->arena, "%s.safetensors", work->servers[i].name), error);
    return spared;
}

int training_finish(struct training *session, struct error *error) {
    const struct results *outcome = &session->outcome;
    struct run *all = session->all;
    results_write(&session->outcome, all, &session->folder);
    digest_show(outcome, all);
    if (path_exists(folder_file(&session->folder, SUMMARY_FILE)))
        report_write(session->folder.path, folder_file(&session->folder, REPORT_FILE), &all->error);
    if (outcome->saved)
        log_note("results    %s", session->folder.path);
    if (outcome->status == ENDED_INTERRUPTED && all->folder)
        log_note("to go on, run it again with --out %s --resume", session->folder.path);
    if (!error_propagate(error, &all->error))
        return error->status;
    if (outcome->status == ENDED_DIVERGED)
        fail(error, "%s", outcome->message);
    return interrupt_signal() ? 128 + interrupt_signal() : error->status;
}

void training_reset(struct training *session) {
    for (uint32_t i = 0; session->lanes && i < session->all->threads; i++)
        lane_destroy(&session->lanes[i]);
    results_free(&session->outcome);
    if (session->all)
        run_destroy(session->all);
    checkpoint_free(&session->state);
    json_decref(session->prints);
    arena_free(&session->arena);
    *session = (struct training){.folder = session->folder};
}

void training_destroy(struct training *session) {
    training_reset(session);
    folder_close(&session->folder);
}
