/* Runs a sweep: checks it, finds the unfinished runs, runs them, and writes the results. */
#include "core/sweep/sweep.h"

#include "core/base/log.h"
#include "core/report/text.h"
#include "core/store/folder.h"
#include "core/sweep/children.h"
#include "core/sweep/folder.h"
#include "core/sweep/prepare.h"
#include "core/sweep/results.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct sweep {
    const struct sweep_request *request;
    struct arena arena;
    struct sweep_plan plan;
    struct preparation preparation;
    const char *folder;
    int lock;                 /* the folder's locked descriptor, or -1 */
    struct outcome *outcomes; /* one for each run */
    size_t *pending;          /* the numbers of the runs to make */
    size_t pending_count, ended_count;
};

/* A run's folder, or with a `suffix` a file in it or beside it. */
static const char *run_path(struct sweep *sweep, size_t run, const char *suffix) {
    return arena_printf(&sweep->arena, "%s/%s%s", sweep->folder,
                        plan_run_folder(&sweep->arena, &sweep->plan, run), suffix);
}

static const char *run_label(struct sweep *sweep, size_t run) {
    const struct sweep_plan *plan = &sweep->plan;
    return arena_printf(&sweep->arena, "%.300s, seed %" PRId64,
                        plan->combinations[run / plan->seed_count].label,
                        plan->seeds[run % plan->seed_count]);
}

static bool claim_folder(struct sweep *sweep, struct error *error) {
    return sweep->lock >= 0 || sweep_folder_claim(&sweep->arena, sweep->folder, sweep->plan.name,
                                                  sweep->request->force, &sweep->lock, error);
}

static bool follow_folder(struct sweep *sweep, struct error *error) {
    return sweep_folder_follow(&sweep->arena, sweep->lock, &sweep->folder, error);
}

static void find_pending(struct sweep *sweep) {
    const size_t runs = plan_runs(&sweep->plan);
    sweep->outcomes = arena_alloc(&sweep->arena, runs, sizeof *sweep->outcomes);
    sweep->pending = arena_alloc(&sweep->arena, runs, sizeof *sweep->pending);
    for (size_t run = 0; run < runs; run++) {
        sweep->outcomes[run] = sweep->request->force
                                   ? outcome_without_files(OUTCOME_UNFINISHED, NULL)
                                   : outcome_read(&sweep->arena, &sweep->plan, sweep->folder, run);
        if (!outcome_is_finished(&sweep->outcomes[run]))
            sweep->pending[sweep->pending_count++] = run;
    }
}

/* Checks the combinations that have runs to make. A finished one is checked only if the target may not apply
 * to it, to get the message that says so. */
static bool check_pending(struct sweep *sweep, struct error *error) {
    const struct combination *last = NULL;
    bool ok = true;
    for (size_t run = 0; run < plan_runs(&sweep->plan) && ok; run++) {
        const size_t index = run / sweep->plan.seed_count;
        const struct outcome *outcome = &sweep->outcomes[run];
        if (last == &sweep->plan.combinations[index] ||
            (outcome_is_finished(outcome) && !outcome->needs_check))
            continue;
        last = &sweep->plan.combinations[index];
        log_progress(
            arena_printf(&sweep->arena, "checking combination %zu of %zu", index + 1, sweep->plan.count));
        ok = prepare_job(&sweep->preparation, last, error);
    }
    log_progress(NULL);
    return ok;
}

/* Refuses to replace a file that the sweep reads, even with --force. */
static bool check_inputs(struct sweep *sweep, struct error *error) {
    for (uint64_t i = 0; i < sweep->preparation.input_count; i++) {
        const char *input = sweep->preparation.inputs[i], *parent = path_parent(&sweep->arena, input);
        if (!sweep_folder_spares(&sweep->arena, sweep->folder, input, error))
            return false;
        for (size_t k = 0; strstr(parent, "/seed-") && k < sweep->pending_count; k++)
            if (path_same(parent, run_path(sweep, sweep->pending[k], "")))
                return refuse(error,
                              "the run `%s` would replace %s, which this sweep reads; copy that file "
                              "elsewhere, or choose another --out",
                              run_label(sweep, sweep->pending[k]), input);
    }
    return true;
}

/* All old summaries go at the start, so that a forced sweep which is interrupted does not continue with old
 * results. */
static bool discard_pending(struct sweep *sweep, struct error *error) {
    for (size_t i = 0; i < sweep->pending_count; i++) {
        const size_t run = sweep->pending[i];
        if (sweep->outcomes[run].kind == OUTCOME_FAILED)
            log_warning("%s runs again, and replaces the results in %s: %s", run_label(sweep, run),
                        run_path(sweep, run, ""),
                        sweep->outcomes[run].message ? sweep->outcomes[run].message : "it failed");
        if (!file_remove(run_path(sweep, run, "/" SUMMARY_FILE), error))
            return false;
    }
    return true;
}

static bool prepare_child(void *context, size_t index, struct child_command *command, struct error *error) {
    struct sweep *sweep = context;
    const size_t run = sweep->pending[index];
    if (!follow_folder(sweep, error))
        return false;
    /* An absolute path cannot be taken for an option. */
    const char *folder = path_absolute(&sweep->arena, NULL, run_path(sweep, run, ""));
    const char *config = arena_printf(&sweep->arena, "%s.yaml", folder);
    *command = (struct child_command){{"sspfw", "run", config, "--out", folder, "--force", NULL},
                                      run_path(sweep, run, ".log")};
    return folder_make(path_parent(&sweep->arena, folder), error) &&
           prepare_config(&sweep->preparation, run, config, error);
}

struct log_summary {
    size_t warnings;
    const char *error; /* the first line of the first error, or NULL */
};

static struct log_summary read_log(struct sweep *sweep, size_t run) {
    struct log_summary summary = {0};
    FILE *stream = fopen(run_path(sweep, run, ".log"), "re");
    if (!stream)
        return summary;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stream) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        summary.warnings += strncmp(line, "warning: ", strlen("warning: ")) == 0;
        if (!summary.error && strncmp(line, "error: ", strlen("error: ")) == 0)
            summary.error = arena_strdup(&sweep->arena, line + strlen("error: "));
    }
    free(line);
    fclose(stream);
    return summary;
}

/* Says why a child failed, when it left no summary that does. */
static const char *failure_reason(struct arena *arena, int wait_status, const char *logged_error) {
    if (WIFSIGNALED(wait_status))
        return arena_printf(arena, "it was ended by signal %d (%s)", WTERMSIG(wait_status),
                            strsignal(WTERMSIG(wait_status)));
    return logged_error ? logged_error
                        : arena_printf(arena, "it exited with status %d", WEXITSTATUS(wait_status));
}

static bool child_ended(void *context, size_t index, int wait_status, struct error *error) {
    struct sweep *sweep = context;
    struct arena *arena = &sweep->arena;
    const struct sweep_plan *plan = &sweep->plan;
    const size_t run = sweep->pending[index];
    if (!follow_folder(sweep, error))
        return false;
    const struct log_summary log = read_log(sweep, run);
    struct outcome *outcome = &sweep->outcomes[run];
    *outcome = outcome_read(arena, plan, sweep->folder, run);
    sweep->ended_count++;
    if (!outcome_is_finished(outcome)) {
        *outcome = outcome_without_files(OUTCOME_FAILED, outcome->message
                                                             ? outcome->message
                                                             : failure_reason(arena, wait_status, log.error));
        log_warning("%s failed: %s\n  its messages are in %s", run_label(sweep, run), outcome->message,
                    run_path(sweep, run, ".log"));
        return true;
    }
    const char *target = outcome->reached ? ", reached the target" : ", short of the target";
    const char *warnings =
        arena_printf(arena, "; %s in %s", text_amount(arena, (double)log.warnings, "warning"),
                     run_path(sweep, run, ".log"));
    log_note("[%zu/%zu] %s: %s%s%s", sweep->ended_count, sweep->pending_count, run_label(sweep, run),
             outcome->status, plan->target_kind == TARGET_NONE ? "" : target, log.warnings ? warnings : "");
    return true;
}

static bool run_pending(struct sweep *sweep, struct error *error) {
    const size_t runs = plan_runs(&sweep->plan);
    size_t at_once = sweep->request->jobs;
    if (at_once == 0)
        at_once = sweep->preparation.all_simulated ? sweep->request->environment.cores : 1;
    if (at_once > sweep->pending_count)
        at_once = sweep->pending_count;
    if (sweep->pending_count == 0)
        log_note("all runs are finished already; --force repeats them");
    else
        log_note("%s to make, %zu at a time%s",
                 text_amount(&sweep->arena, (double)sweep->pending_count, "run"), at_once,
                 sweep->pending_count < runs
                     ? arena_printf(&sweep->arena, "; %zu finished earlier", runs - sweep->pending_count)
                     : "");
    return children_run(
        &(struct child_tasks){sweep->pending_count, at_once, prepare_child, child_ended, sweep}, error);
}

static bool finish(struct sweep *sweep, struct error *error) {
    const struct ranking ranking = ranking_make(&sweep->arena, &sweep->plan, sweep->folder, sweep->outcomes);
    if (!sweep_results_write(&ranking, error))
        return false;
    log_note("\nresults are in %s: see " REPORT_FILE " and " SWEEP_RESULTS, sweep->folder);
    size_t failed = 0;
    for (size_t run = 0; run < plan_runs(&sweep->plan); run++)
        failed += !outcome_is_finished(&sweep->outcomes[run]);
    return failed == 0 ||
           fail(error, "%zu of %zu runs failed; " SWEEP_RUNS " says why, and the same command retries them",
                failed, plan_runs(&sweep->plan));
}

static bool run_sweep(struct sweep *sweep, struct error *error) {
    sweep->folder = sweep->request->folder ? sweep->request->folder
                                           : arena_printf(&sweep->arena, "runs/%s-sweep",
                                                          name_for_file(&sweep->arena, sweep->plan.name));
    /* A new folder is made only once the checks have passed. */
    if (path_exists(sweep->folder) && !claim_folder(sweep, error))
        return false;
    prepare_earlier_folders(&sweep->arena, &sweep->preparation, sweep->folder);
    find_pending(sweep);
    return check_inputs(sweep, error) && check_pending(sweep, error) && claim_folder(sweep, error) &&
           follow_folder(sweep, error) &&
           sweep_folder_begin(&sweep->arena, sweep->folder, &sweep->plan, error) &&
           discard_pending(sweep, error) && run_pending(sweep, error) && finish(sweep, error);
}

/* Call sweep_destroy whatever the result. */
static bool sweep_create(struct sweep *sweep, const struct sweep_request *request, struct error *error) {
    *sweep = (struct sweep){
        .request = request, .lock = -1, .preparation = {.plan = &sweep->plan, .request = request}};
    return plan_read(&sweep->arena, request->config, &sweep->plan, error) &&
           prepare_settings(&sweep->arena, &sweep->preparation, error);
}

static void sweep_destroy(struct sweep *sweep) {
    if (sweep->lock >= 0)
        close(sweep->lock);
    loader_close(&sweep->preparation.plugins);
    arena_free(&sweep->arena);
}

bool sweep_run(const struct sweep_request *request, struct error *error) {
    struct sweep sweep;
    const bool ok = sweep_create(&sweep, request, error) && run_sweep(&sweep, error);
    sweep_destroy(&sweep);
    return ok;
}

bool sweep_check(const struct sweep_request *request, struct error *error) {
    const sspfw_value *section = config_find(request->config, "sweep");
    if (!section || section->type == SSPFW_VALUE_NULL)
        return true;
    struct sweep sweep;
    const bool ok = sweep_create(&sweep, request, error);
    sweep_destroy(&sweep);
    return ok;
}
