/* Reading a run's figures, and finding when it reached the target. */
#include "core/sweep/outcome.h"

#include "core/base/files.h"
#include "core/report/rows.h"
#include "core/report/summary.h"
#include "core/store/folder.h"

#include <math.h>
#include <string.h>

enum {
    COLUMN_TIME,
    COLUMN_STEPS,
    COLUMN_MEASURE
};

struct outcome outcome_without_files(enum fate end, const char *message) {
    struct outcome result = {
        .end = end, .status = end == FATE_FAILED ? "failed" : "unfinished", .message = message};
    for (size_t i = 0; i < FIGURE_KINDS; i++)
        result.figures[i] = NAN;
    return result;
}

static bool meets(const struct sweep_plan *plan, double value) {
    return plan->rising ? value >= plan->target : value <= plan->target;
}

/* The first evaluation that meets the target counts. Nothing is interpolated. */
static bool judge_by(const char *measure, const char *path, const struct sweep_plan *plan,
                     struct outcome *result, struct error *error) {
    const char *const columns[] = {"time", "steps", measure, NULL};
    struct rows file;
    rows_open(&file, path, columns, COLUMN_MEASURE, error);
    while (!result->reached && rows_next(&file)) {
        const double value = rows_number(&file, COLUMN_MEASURE);
        result->judged = result->judged || isfinite(value);
        result->reached = meets(plan, value);
    }
    if (result->reached) {
        result->figures[FIGURE_TIME_TO_TARGET] = rows_number(&file, COLUMN_TIME);
        result->figures[FIGURE_STEPS_TO_TARGET] = rows_number(&file, COLUMN_STEPS);
    }
    return rows_close(&file);
}

/* A row has the mean of several values, which may fall short although the last of them, on which a worker
 * stopped the run, does not. */
static bool judge_metric(const char *path, const struct sweep_plan *plan, const struct run_summary *summary,
                         struct outcome *result, struct error *error) {
    const struct metric_summary *metric = run_metric(summary, plan->metric);
    result->lacks_metric = !metric;
    if (!metric)
        return true;
    if (!judge_by(plan->metric, path, plan, result, error))
        return false;
    if (result->end == FATE_SOUND)
        result->figures[FIGURE_METRIC] = metric->last;
    if (!result->reached && meets(plan, metric->last)) {
        result->reached = true;
        result->figures[FIGURE_TIME_TO_TARGET] = summary->seconds;
        result->figures[FIGURE_STEPS_TO_TARGET] = summary->steps;
    }
    return true;
}

static bool judge(const char *path, const struct sweep_plan *plan, const struct run_summary *summary,
                  struct outcome *result, struct error *error) {
    if (plan->goal == TARGET_NONE)
        return true;
    if (plan->goal == TARGET_METRIC)
        return judge_metric(path, plan, summary, result, error);
    if (plan->goal == TARGET_ACCURACY)
        return judge_by("test_accuracy", path, plan, result, error);
    return judge_by("test_loss", path, plan, result, error) &&
           (result->judged || judge_by("train_loss", path, plan, result, error));
}

static struct outcome from_summary(struct arena *arena, const struct run_summary *summary) {
    const bool sound = strcmp(summary->status, "completed") == 0 || strcmp(summary->status, "converged") == 0;
    const enum fate end = sound                                         ? FATE_SOUND
                          : summary->diverged                           ? FATE_DIVERGED
                          : strcmp(summary->status, "interrupted") == 0 ? FATE_UNFINISHED
                                                                        : FATE_FAILED;
    struct outcome result =
        outcome_without_files(end, summary->message ? arena_strdup(arena, summary->message) : NULL);
    result.status = arena_strdup(arena, summary->status);
    result.virtual_time = summary->virtual_time;
    if (outcome_is_finished(&result)) {
        result.figures[FIGURE_STALENESS] = summary->staleness;
        result.figures[FIGURE_WAITING] = summary->waiting_share;
        result.figures[FIGURE_REJECTED] = summary->rejected_share;
    }
    if (sound) {
        result.figures[FIGURE_TRAIN_LOSS] = summary->train_loss;
        result.figures[FIGURE_TEST_LOSS] = summary->test_loss;
        result.figures[FIGURE_ACCURACY] = summary->accuracy;
        result.figures[FIGURE_NORM] = summary->weight_norm;
        result.figures[FIGURE_SECONDS] = summary->seconds;
    }
    return result;
}

struct outcome outcome_read(struct arena *arena, const struct sweep_plan *plan, const char *sweep_folder,
                            size_t run) {
    struct arena scratch = {0};
    struct error problem = {0};
    const char *folder = arena_printf(&scratch, "%s/%s", sweep_folder, plan_run_folder(&scratch, plan, run));
    struct outcome result = outcome_without_files(FATE_UNFINISHED, NULL);
    struct run_summary summary = {0};
    if (path_exists(arena_printf(&scratch, "%s/" SUMMARY_FILE, folder)) &&
        run_summary_read(&scratch, folder, &summary, &problem))
        result = from_summary(arena, &summary);
    if (outcome_is_finished(&result))
        judge(arena_printf(&scratch, "%s/" METRICS_FILE, folder), plan, &summary, &result, &problem);
    if (problem.status != STATUS_DONE)
        result = outcome_without_files(FATE_FAILED, arena_strdup(arena, problem.message));
    arena_free(&scratch);
    return result;
}
