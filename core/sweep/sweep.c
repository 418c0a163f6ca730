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

struct sweep {
    const struct sweep_request *request;
    struct arena arena;
    struct sweep_plan plan;
    struct preparation prepared;
    const char *folder;
    int lock;
    struct outcome *outcomes; /* by run */
    size_t *pending;          /* the runs to make */
    size_t pending_count, ended_count;
};

/* A run's folder, or with a `suffix` a file in it or beside it. */
static const char *run_path(struct sweep *work, size_t run, const char *suffix) {
    return arena_printf(&work->arena, "%s/%s%s", work->folder,
                        plan_run_folder(&work->arena, &work->plan, run), suffix);
}

static bool claim_folder(struct sweep *work, struct error *error) {
    return work->lock >= 0 || sweep_folder_claim(&work->arena, work->folder, work->plan.name,
                                                 work->request->force, &work->lock, error);
}

static void find_pending(struct sweep *work) {
    const size_t runs = plan_runs(&work->plan);
    work->outcomes = arena_alloc(&work->arena, runs, sizeof *work->outcomes);
    work->pending = arena_alloc(&work->arena, runs, sizeof *work->pending);
    for (size_t run = 0; run < runs; run++) {
        work->outcomes[run] = work->request->force
                                  ? outcome_without_files(FATE_UNFINISHED, NULL)
                                  : outcome_read(&work->arena, &work->plan, work->folder, run);
        if (!outcome_is_finished(&work->outcomes[run]))
            work->pending[work->pending_count++] = run;
    }
}

/* Combinations whose runs are all finished need no data or plugins, unless it is to say what is wrong with
 * the target. */
static bool check_pending(struct sweep *work, struct error *error) {
    const struct combination *last = NULL;
    bool sound = true;
    for (size_t run = 0; run < plan_runs(&work->plan) && sound; run++) {
        const size_t index = run / work->plan.seed_count;
        const struct outcome *earlier = &work->outcomes[run];
        if (last == &work->plan.combinations[index] ||
            (outcome_is_finished(earlier) && !earlier->lacks_metric))
            continue;
        last = &work->plan.combinations[index];
        log_progress(
            arena_printf(&work->arena, "checking combination %zu of %zu", index + 1, work->plan.count));
        sound = prepare_job(&work->prepared, last, error);
    }
    log_progress(NULL);
    return sound;
}

/* All at the start, so that a forced sweep which is interrupted does not continue with old results. */
static bool discard_pending(struct sweep *work, struct error *error) {
    for (size_t i = 0; i < work->pending_count; i++)
        if (!file_remove(run_path(work, work->pending[i], "/" SUMMARY_FILE), error))
            return false;
    return true;
}

static bool prepare_child(void *context, size_t index, struct child_command *command, struct error *error) {
    struct sweep *work = context;
    const size_t run = work->pending[index];
    /* An absolute path cannot be taken for an option. */
    const char *folder = path_absolute(&work->arena, NULL, run_path(work, run, ""));
    const char *config = arena_printf(&work->arena, "%s.yaml", folder);
    *command = (struct child_command){{"sspfw", "run", config, "--out", folder, "--force", "--quiet", NULL},
                                      run_path(work, run, ".log")};
    return folder_make(path_parent(&work->arena, folder), error) &&
           prepare_config(&work->prepared, run, config, error);
}

/* For a child that left no summary to say why. */
static const char *cause_of_death(struct sweep *work, size_t run, int wait_status) {
    if (WIFSIGNALED(wait_status))
        return arena_printf(&work->arena, "it was ended by signal %d (%s)", WTERMSIG(wait_status),
                            strsignal(WTERMSIG(wait_status)));
    struct arena scratch = {0};
    struct error unreadable = {0};
    const char *log = file_read(&scratch, run_path(work, run, ".log"), LOG_BYTES, NULL, &unreadable);
    const char *marker = "error: ", *line = log ? strstr(log, marker) : NULL;
    const char *cause =
        line ? arena_printf(&work->arena, "%.*s", (int)(strcspn(line, "\n") - strlen(marker)),
                            line + strlen(marker))
             : arena_printf(&work->arena, "it exited with status %d", WEXITSTATUS(wait_status));
    arena_free(&scratch);
    return cause;
}

static void child_ended(void *context, size_t index, int wait_status) {
    struct sweep *work = context;
    const struct sweep_plan *plan = &work->plan;
    const size_t run = work->pending[index];
    struct outcome *result = &work->outcomes[run];
    *result = outcome_read(&work->arena, plan, work->folder, run);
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

static bool run_pending(struct sweep *work, struct error *error) {
    const size_t runs = plan_runs(&work->plan);
    size_t at_once = work->request->jobs;
    if (at_once == 0)
        at_once = work->prepared.all_simulated ? work->request->shared.cores : 1;
    if (at_once > work->pending_count)
        at_once = work->pending_count;
    if (work->pending_count == 0)
        log_note("all runs are finished already; --force repeats them");
    else
        log_note("%s to make, %zu at a time%s", text_amount(&work->arena, (double)work->pending_count, "run"),
                 at_once,
                 work->pending_count < runs
                     ? arena_printf(&work->arena, "; %zu finished earlier", runs - work->pending_count)
                     : "");
    return children_run(&(struct child_work){work->pending_count, at_once, prepare_child, child_ended, work},
                        error);
}

static bool conclude(struct sweep *work, struct error *error) {
    const struct ranking results = ranking_make(&work->arena, &work->plan, work->folder, work->outcomes);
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

static bool carry_out(struct sweep *work, struct error *error) {
    if (!plan_read(&work->arena, work->request->config, &work->plan, error) ||
        !prepare_settings(&work->arena, &work->prepared, error))
        return false;
    work->folder = work->request->folder ? work->request->folder
                                         : arena_printf(&work->arena, "runs/%s-sweep",
                                                        name_for_file(&work->arena, work->plan.name));
    /* A new folder is made only once the checks have passed. */
    if (path_exists(work->folder) && !claim_folder(work, error))
        return false;
    find_pending(work);
    return check_pending(work, error) && claim_folder(work, error) &&
           sweep_folder_begin(&work->arena, work->folder, &work->plan, error) &&
           discard_pending(work, error) && run_pending(work, error) && conclude(work, error);
}

bool sweep_run(const struct sweep_request *request, struct error *error) {
    struct sweep work = {.request = request, .lock = -1};
    work.prepared =
        (struct preparation){.plan = &work.plan, .shared = &request->shared, .name = request->name};
    const bool done = carry_out(&work, error);
    if (work.lock >= 0)
        close(work.lock);
    loader_close(&work.prepared.plugins);
    arena_free(&work.arena);
    return done;
}
