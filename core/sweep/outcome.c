/* Reads a run's statistics, and finds when it reached the target. */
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
    COLUMN_VALUE
};

struct outcome outcome_without_files(enum outcome_kind kind, const char *message) {
    struct outcome outcome = {
        .kind = kind, .status = kind == OUTCOME_FAILED ? "failed" : "unfinished", .message = message};
    for (size_t i = 0; i < STAT_COUNT; i++)
        outcome.stats[i] = NAN;
    return outcome;
}

static bool meets_target(const struct sweep_plan *plan, double value) {
    return plan->rising ? value >= plan->target : value <= plan->target;
}

/* The first evaluation that meets the target counts. Nothing is interpolated. */
static bool find_target_in_column(const char *column, const char *path, const struct sweep_plan *plan,
                                  struct outcome *outcome, struct error *error) {
    const char *const columns[] = {"time", "steps", column, NULL};
    struct row_reader reader;
    rows_open(&reader, path, columns, COLUMN_VALUE, error);
    while (!outcome->reached && rows_next(&reader)) {
        const double value = rows_number(&reader, COLUMN_VALUE);
        outcome->has_value = outcome->has_value || isfinite(value);
        outcome->reached = meets_target(plan, value);
    }
    if (outcome->reached) {
        outcome->stats[STAT_TIME_TO_TARGET] = rows_number(&reader, COLUMN_TIME);
        outcome->stats[STAT_STEPS_TO_TARGET] = rows_number(&reader, COLUMN_STEPS);
    }
    return rows_close(&reader);
}

static bool find_target(const char *path, const struct sweep_plan *plan, const struct run_summary *summary,
                        struct outcome *outcome, struct error *error) {
    if (plan->target_kind == TARGET_ACCURACY)
        return find_target_in_column("test_accuracy", path, plan, outcome, error);
    if (plan->target_kind == TARGET_LOSS)
        return find_target_in_column("test_loss", path, plan, outcome, error) &&
               (outcome->has_value || find_target_in_column("train_loss", path, plan, outcome, error));
    const struct metric_summary *metric = run_metric(summary, plan->metric);
    outcome->lacks_metric = !metric;
    if (!metric || !find_target_in_column(plan->metric, path, plan, outcome, error))
        return !metric;
    if (outcome->kind == OUTCOME_OK)
        outcome->stats[STAT_METRIC] = metric->last;
    /* A row holds a mean, which may fall short of the target even if the last value reported does not. A
     * worker may have stopped the run on that value, so it counts too. */
    if (!outcome->reached && meets_target(plan, metric->last)) {
        outcome->reached = true;
        outcome->stats[STAT_TIME_TO_TARGET] = summary->seconds;
        outcome->stats[STAT_STEPS_TO_TARGET] = summary->steps;
    }
    return true;
}

static struct outcome from_summary(struct arena *arena, const struct run_summary *summary) {
    const bool ok = strcmp(summary->status, "completed") == 0 || strcmp(summary->status, "converged") == 0;
    const enum outcome_kind kind = ok                                            ? OUTCOME_OK
                                   : summary->diverged                           ? OUTCOME_DIVERGED
                                   : strcmp(summary->status, "interrupted") == 0 ? OUTCOME_UNFINISHED
                                                                                 : OUTCOME_FAILED;
    struct outcome outcome =
        outcome_without_files(kind, summary->message ? arena_strdup(arena, summary->message) : NULL);
    outcome.status = arena_strdup(arena, summary->status);
    outcome.virtual_time = summary->virtual_time;
    if (outcome_is_finished(&outcome)) {
        outcome.stats[STAT_STALENESS] = summary->staleness;
        outcome.stats[STAT_WAITING] = summary->waiting_share;
        outcome.stats[STAT_REJECTED] = summary->rejected_share;
    }
    if (ok) {
        outcome.stats[STAT_TRAIN_LOSS] = summary->train_loss;
        outcome.stats[STAT_TEST_LOSS] = summary->test_loss;
        outcome.stats[STAT_ACCURACY] = summary->accuracy;
        outcome.stats[STAT_NORM] = summary->weight_norm;
        outcome.stats[STAT_SECONDS] = summary->seconds;
    }
    return outcome;
}

struct outcome outcome_read(struct arena *arena, const struct sweep_plan *plan, const char *sweep_folder,
                            size_t run) {
    struct arena scratch = {0};
    struct error local_error = {0};
    const char *folder = arena_printf(&scratch, "%s/%s", sweep_folder, plan_run_folder(&scratch, plan, run));
    struct outcome outcome = outcome_without_files(OUTCOME_UNFINISHED, NULL);
    struct run_summary summary = {0};
    if (path_exists(arena_printf(&scratch, "%s/" SUMMARY_FILE, folder)) &&
        run_summary_read(&scratch, folder, &summary, &local_error))
        outcome = from_summary(arena, &summary);
    if (outcome_is_finished(&outcome) && plan->target_kind != TARGET_NONE)
        find_target(arena_printf(&scratch, "%s/" METRICS_FILE, folder), plan, &summary, &outcome,
                    &local_error);
    if (local_error.status != STATUS_DONE)
        outcome = outcome_without_files(OUTCOME_FAILED, arena_strdup(arena, local_error.message));
    arena_free(&scratch);
    return outcome;
}
