/* The course of a sweep: check, find what is left to do, run that, publish. */
#include "core/sweep/sweep.h"

#include "core/base/log.h"
#include "core/report/text.h"
#include "core/store/folder.h"
#include "core/sweep/children.h"
#include "core/sweep/folder.h"
#include "core/sweep/prepare.h"
#include "core/sweep/publish.h"

#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LOG_BYTES = 1 << 20
};

typedef struct {
    const sweep_request *request;
    arena memory;
    sweep_plan plan;
    preparation prepared;
    const char *folder;
    int lock;
    outcome *outcomes; /* by run */
    size_t *pending;   /* the runs to make */
    size_t pending_count, ended_count;
} sweep;

/* A run's folder, or with a `suffix` a file in it or beside it. */
static const char *run_path(sweep *work, size_t run, const char *suffix) {
    return arena_format(&work->memory, "%s/%s%s", work->folder,
                        plan_run_folder(&work->memory, &work->plan, run), suffix);
}

static bool claim_folder(sweep *work, failure *error) {
    return work->lock >= 0 || sweep_folder_claim(&work->memory, work->folder, work->plan.name,
                                                 work->request->force, &work->lock, error);
}

static void find_pending(sweep *work) {
    const size_t runs = plan_runs(&work->plan);
    work->outcomes = arena_take(&work->memory, runs, sizeof *work->outcomes);
    work->pending = arena_take(&work->memory, runs, sizeof *work->pending);
    for (size_t run = 0; run < runs; run++) {
        work->outcomes[run] = work->request->force
                                  ? outcome_without_files(FATE_UNFINISHED, NULL)
                                  : outcome_read(&work->memory, &work->plan, work->folder, run);
        if (!outcome_is_finished(&work->outcomes[run]))
            work->pending[work->pending_count++] = run;
    }
}

/* Combinations whose runs are all finished need no data or plugins, unless it is to say what is wrong with
 * the target. */
static bool check_pending(sweep *work, failure *error) {
    const combination *last = NULL;
    bool sound = true;
    for (size_t run = 0; run < plan_runs(&work->plan) && sound; run++) {
        const size_t index = run / work->plan.seed_count;
        const outcome *earlier = &work->outcomes[run];
        if (last == &work->plan.combinations[index] ||
            (outcome_is_finished(earlier) && !earlier->lacks_metric))
            continue;
        last = &work->plan.combinations[index];
        log_progress(
            arena_format(&work->memory, "checking combination %zu of %zu", index + 1, work->plan.count));
        sound = prepare_job(&work->prepared, last, error);
    }
    log_progress(NULL);
    return sound;
}

/* All at the start, so that a forced sweep which is interrupted does not continue with old results. */
static bool discard_pending(sweep *work, failure *error) {
    for (size_t i = 0; i < work->pending_count; i++)
        if (!file_remove(run_path(work, work->pending[i], "/" SUMMARY_FILE), error))
            return false;
    return true;
}

static bool prepare_child(void *context, size_t index, child_command *command, failure *error) {
    sweep *work = context;
    const size_t run = work->pending[index];
    /* An absolute path cannot be taken for an option. */
    const char *folder = path_absolute(&work->memory, NULL, run_path(work, run, ""));
    const char *config = arena_format(&work->memory, "%s.yaml", folder);
    *command = (child_command){{"sspfw", "run", config, "--out", folder, "--force", "--quiet", NULL},
                               run_path(work, run, ".log")};
    return folder_make(path_parent(&work->memory, folder), error) &&
           prepare_config(&work->prepared, run, config, error);
}

/* For a child that left no summary to say why. */
static const char *cause_of_death(sweep *work, size_t run, int wait_status) {
    if (WIFSIGNALED(wait_status))
        return arena_format(&work->memory, "it was ended by signal %d (%s)", WTERMSIG(wait_status),
                            strsignal(WTERMSIG(wait_status)));
    arena scratch = {0};
    failure unreadable = {0};
    const char *log = file_read(&scratch, run_path(work, run, ".log"), LOG_BYTES, NULL, &unreadable);
    const char *marker = "error: ", *line = log ? strstr(log, marker) : NULL;
    const char *cause =
        line ? arena_format(&work->memory, "%.*s", (int)(strcspn(line, "\n") - strlen(marker)),
                            line + strlen(marker))
             : arena_format(&work->memory, "it exited with status %d", WEXITSTATUS(wait_status));
    arena_free(&scratch);
    return cause;
}

static void child_ended(void *context, size_t index, int wait_status) {
    sweep *work = context;
    const sweep_plan *plan = &work->plan;
    const size_t run = work->pending[index];
    outcome *result = &work->outcomes[run];
    *result = outcome_read(&work->memory, plan, work->folder, run);
    if (!outcome_is_finished(result))
        *result = outcome_without_files(
            FATE_FAILED, result->message ? result->message : cause_of_death(work, run, wait_status));
    const char *label = plan->combinations[run / plan->seed_count].label;
    const int64_t seed = plan->seeds[run % plan->seed_count];
    work->ended_count++;
    if (result->end == FATE_FAILED)
        log_warning("%.300s, seed %" PRId64 " failed: %s\n  its messages are in %s", label, seed,
                    result->message, run_path(work, run, ".log"));
    else
        log_note("[%zu/%zu] %s, seed %" PRId64 ": %s%s", work->ended_count, work->pending_count, label, seed,
                 result->status,
                 plan->goal == TARGET_NONE ? ""
                 : result->reached         ? ", reached the target"
                                           : ", short of the target");
}

static bool run_pending(sweep *work, failure *error) {
    const size_t runs = plan_runs(&work->plan);
    size_t at_once = work->request->jobs;
    if (at_once == 0)
        at_once = work->prepared.all_simulated ? work->request->shared.cores : 1;
    if (at_once > work->pending_count)
        at_once = work->pending_count;
    if (work->pending_count == 0)
        log_note("all runs are finished already; --force repeats them");
    else
        log_note("%s to make, %zu at a time%s",
                 text_amount(&work->memory, (double)work->pending_count, "run"), at_once,
                 work->pending_count < runs
                     ? arena_format(&work->memory, "; %zu finished earlier", runs - work->pending_count)
                     : "");
    return children_run(&(child_work){work->pending_count, at_once, prepare_child, child_ended, work}, error);
}

static bool conclude(sweep *work, failure *error) {
    const ranking results = ranking_make(&work->memory, &work->plan, work->folder, work->outcomes);
    if (!publish_results(&results, error))
        return false;
    log_note("\nresults are in %s: see " REPORT_FILE " and " SWEEP_RESULTS, work->folder);
    size_t failed = 0;
    for (size_t run = 0; run < plan_runs(&work->plan); run++)
        failed += !outcome_is_finished(&work->outcomes[run]);
    return failed == 0 ||
           fail(error, "%zu of %zu runs failed; " SWEEP_RUNS " says why, and the same command retries them",
                failed, plan_runs(&work->plan));
}

static bool carry_out(sweep *work, failure *error) {
    if (!plan_read(&work->memory, work->request->config, &work->plan, error) ||
        !prepare_settings(&work->memory, &work->prepared, error))
        return false;
    work->folder = work->request->folder ? work->request->folder
                                         : arena_format(&work->memory, "runs/%s-sweep",
                                                        name_for_file(&work->memory, work->plan.name));
    /* A new folder is made only once the checks have passed. */
    if (path_exists(work->folder) && !claim_folder(work, error))
        return false;
    find_pending(work);
    return check_pending(work, error) && claim_folder(work, error) &&
           sweep_folder_begin(&work->memory, work->folder, &work->plan, error) &&
           discard_pending(work, error) && run_pending(work, error) && conclude(work, error);
}

bool sweep_run(const sweep_request *request, failure *error) {
    sweep work = {.request = request, .lock = -1};
    work.prepared = (preparation){.plan = &work.plan, .shared = &request->shared, .name = request->name};
    const bool done = carry_out(&work, error);
    if (work.lock >= 0)
        close(work.lock);
    loader_close(&work.prepared.plugins);
    arena_free(&work.memory);
    return done;
}
