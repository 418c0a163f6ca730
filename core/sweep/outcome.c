/* Reads a run's statistics, and finds when it reached the target. */
#include "core/sweep/outcome.h"

#include "core/base/files.h"
#include "core/model/score_list.h"
#include "core/report/rows.h"
#include "core/store/folder.h"

#include <math.h>
#include <string.h>

enum {
    COLUMN_TIME,
    COLUMN_STEPS,
    COLUMN_VALUE,
    COLUMN_VERSION,
    COLUMN_BYTES
};

struct outcome outcome_without_files(enum outcome_kind kind, const char *message) {
    struct outcome outcome = {
        .kind = kind, .status = kind == OUTCOME_FAILED ? "failed" : "unfinished", .message = message};
    for (size_t i = 0; i < STAT_COUNT; i++)
        outcome.stats[i] = NAN;
    return outcome;
}

double outcome_figure(const struct outcome *outcome, const struct figure *figure) {
    if (figure->kind == FIGURE_STATISTIC)
        return outcome->stats[figure->stat];
    for (const struct named_figure *own = outcome->named; own < outcome->named + outcome->named_count; own++)
        if (own->kind == figure->kind && strcmp(own->name, figure->name) == 0)
            return own->value;
    return NAN;
}

/* The first evaluation that meets the target counts. Nothing is interpolated. */
static bool find_target_in_column(const char *column, const char *path, const struct sweep_plan *plan,
                                  struct outcome *outcome, struct error *error) {
    const char *const columns[] = {"time", "steps", column, "version", "bytes_sent", NULL};
    struct row_reader reader;
    rows_open(&reader, path, columns, COLUMN_VALUE, error);
    while (!outcome->reached && rows_next(&reader)) {
        const double value = rows_number(&reader, COLUMN_VALUE);
        outcome->has_value = outcome->has_value || isfinite(value);
        outcome->reached = target_is_met(&plan->target, value);
    }
    if (outcome->reached) {
        outcome->stats[STAT_TIME_TO_TARGET] = rows_number(&reader, COLUMN_TIME);
        outcome->stats[STAT_STEPS_TO_TARGET] = rows_number(&reader, COLUMN_STEPS);
        outcome->stats[STAT_ROUNDS_TO_TARGET] = rows_number(&reader, COLUMN_VERSION);
        outcome->stats[STAT_BYTES_TO_TARGET] = rows_number(&reader, COLUMN_BYTES);
    }
    return rows_close(&reader);
}

static bool find_target_score(const char *path, const struct sweep_plan *plan,
                              const struct run_summary *summary, struct outcome *outcome,
                              struct error *error) {
    const struct score_summary *score = run_score(summary, plan->target.name);
    char column[sizeof "test_" + CONFIG_MAX_NAME];
    snprintf(column, sizeof column, "test_%s", plan->target.name);
    if (!find_target_in_column(column, path, plan, outcome, error))
        return false;
    outcome->target_is_score = true;
    /* Only the job knows which way a model's metric improves, so one named by `metric` is always checked. */
    outcome->needs_check = !outcome->has_value || !plan->target.is_score;
    if (score && outcome->kind == OUTCOME_OK)
        outcome->stats[STAT_METRIC] = score->value;
    return true;
}

static bool find_target(const char *path, const struct sweep_plan *plan, const struct run_summary *summary,
                        struct outcome *outcome, struct error *error) {
    if (plan->target_kind == TARGET_ACCURACY)
        return find_target_in_column("test_accuracy", path, plan, outcome, error);
    if (plan->target_kind == TARGET_LOSS)
        return find_target_in_column("test_loss", path, plan, outcome, error) &&
               (outcome->has_value || find_target_in_column("train_loss", path, plan, outcome, error));
    const struct metric_summary *metric =
        plan->target.is_score ? NULL : run_metric(summary, plan->target.name);
    if (!metric)
        return find_target_score(path, plan, summary, outcome, error);
    if (!find_target_in_column(metric->name, path, plan, outcome, error))
        return false;
    if (outcome->kind == OUTCOME_OK)
        outcome->stats[STAT_METRIC] = metric->last;
    /* A row holds a mean, which may fall short of the target even if the last value reported does not. A
     * worker may have stopped the run on that value, so it counts too. */
    if (!outcome->reached && target_is_met(&plan->target, metric->last)) {
        outcome->reached = true;
        outcome->stats[STAT_TIME_TO_TARGET] = summary->seconds;
        outcome->stats[STAT_STEPS_TO_TARGET] = summary->steps;
        outcome->stats[STAT_ROUNDS_TO_TARGET] = outcome->stats[STAT_ROUNDS];
        outcome->stats[STAT_BYTES_TO_TARGET] = outcome->stats[STAT_BYTES_SENT];
    }
    return true;
}

/* Bytes add up over servers. The other figures are left out where there are several. */
static void read_servers(struct outcome *outcome, const struct run_summary *summary) {
    double *stats = outcome->stats;
    stats[STAT_BYTES_SENT] = stats[STAT_BYTES_PUSHED] = 0;
    for (const struct server_summary *server = summary->servers;
         server < summary->servers + summary->server_count; server++) {
        stats[STAT_BYTES_SENT] += server->bytes_pushed + server->bytes_pulled;
        stats[STAT_BYTES_PUSHED] += server->bytes_pushed;
    }
    if (summary->server_count > 1)
        return;
    stats[STAT_ROUNDS] = summary->servers->version;
    stats[STAT_SPARSITY] = summary->servers->weight_sparsity;
    stats[STAT_KURTOSIS] = summary->servers->weight_kurtosis;
}

static void read_named_figures(struct arena *arena, struct outcome *outcome,
                               const struct run_summary *summary) {
    struct named_figure *next = outcome->named =
        arena_alloc(arena, summary->score_count + 2 * summary->metric_count, sizeof *outcome->named);
    for (const struct score_summary *score = summary->scores; score < summary->scores + summary->score_count;
         score++)
        if (score_is_extra(score->name))
            *next++ = (struct named_figure){FIGURE_SCORE, arena_strdup(arena, score->name), score->value};
    for (size_t i = 0; i < summary->metric_count; i++) {
        const char *name = arena_strdup(arena, summary->metrics[i].name);
        *next++ = (struct named_figure){FIGURE_MEAN, name, summary->metrics[i].mean};
        *next++ = (struct named_figure){FIGURE_LAST, name, summary->metrics[i].last};
    }
    outcome->named_count = (size_t)(next - outcome->named);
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
    outcome.has_test_loss = run_score(summary, "loss") != NULL;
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
        read_servers(&outcome, summary);
        read_named_figures(arena, &outcome, summary);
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
    if (run_metric(&summary, "bytes_sent")) /* a plugin's metric has taken that column of metrics.csv */
        outcome.stats[STAT_BYTES_TO_TARGET] = NAN;
    if (local_error.status != STATUS_DONE)
        outcome = outcome_without_files(OUTCOME_FAILED, arena_strdup(arena, local_error.message));
    arena_free(&scratch);
    return outcome;
}
