/* Evaluations during a run, and their rows in metrics.csv. */
#include "core/exec/run.h"

#include "core/engine/vector.h"
#include "core/exec/clock.h"
#include "core/exec/interrupt.h"

#include <math.h>

/* How long the last evaluation may take once the user has asked to stop. */
static const double grace_seconds = 0.3;

static bool past(const void *deadline) {
    return interrupt_signal() && clock_now() > *(const double *)deadline;
}

static bool score(struct run *all, struct evaluation wanted, bool final, struct scores *result) {
    const double deadline = final ? clock_now() + grace_seconds : 0;
    wanted.with_auc = final;
    wanted.cancelled = past;
    wanted.context = &deadline;
    return evaluate(&all->judge, &wanted, result, &all->error);
}

bool run_test(struct run *all, const struct parameters *values, bool final, struct scores *result) {
    const struct share rows = {.stride = 1, .count = job_test_rows(all->work)};
    return score(all, (struct evaluation){.split = SSPFW_TEST, .rows = rows, .values = values}, final,
                 result);
}

/* Fills in the further columns with the means since the row before, and starts those again. */
static void close_windows(struct run *all) {
    const struct job *work = all->work;
    double *cell = all->files.more.values;
    for (struct gauge *each = all->post.gauges; each < all->post.gauges + work->metric_count; each++) {
        *cell++ = each->recent_count > 0 ? each->shown : (double)NAN;
        each->recent_count = 0;
        each->recent_sum = 0;
    }
    for (uint32_t i = 0; i < work->server_count; i++) {
        struct loss_window *losses = &all->ledgers[i].since_evaluation;
        if (work->named) {
            cell[COLUMN_VERSION] = (double)all->post.servers[i].face.version;
            cell[COLUMN_RATE] = all->post.servers[i].rate;
            cell[COLUMN_LOSS] = losses->sum / losses->steps;
            cell += SERVER_COLUMNS;
        }
        *losses = (struct loss_window){0};
    }
}

bool run_record_metrics(struct run *all, double now, const struct scores *test, bool counts) {
    struct server *hub = all->post.main;
    const struct loss_window losses = all->ledgers[hub->spec->index].since_evaluation;
    const struct evaluation held_out = {
        .split = SSPFW_TRAIN, .rows = all->work->parts.held_out, .values = &hub->values};
    struct scores validation;
    if (!score(all, held_out, false, &validation))
        return false;
    if (counts &&
        interrupt_signal()) { /* it may have been cut short, so neither it nor a later one may count */
        all->evaluation_limit = all->evaluations;
        return true;
    }
    all->last_row = (struct metrics_row){
        .time = now,
        .steps = all->post.steps,
        .version = hub->face.version,
        .rate = hub->rate,
        .train_loss = losses.steps > 0 ? losses.sum / losses.steps : all->last_row.train_loss,
        .test_loss = test->loss,
        .test_accuracy = test->accuracy,
        .validation_loss = validation.loss,
        .weight_norm = floats_norm(hub->values.weights, hub->spec->plan->weights)};
    close_windows(all);
    if (counts) {
        all->evaluations++;
        monitor_record(&all->watch, hub, &all->last_row);
    }
    return metrics_append(&all->files.metrics, &all->last_row, &all->files.more, &all->error);
}

bool run_evaluate(struct run *all, double now) {
    const uint64_t before = all->evaluations;
    struct scores test;
    if (!run_inspect(all) || (all->evaluations < all->evaluation_limit && !station_diverged(&all->post) &&
                              !(run_test(all, &all->post.main->values, false, &test) &&
                                run_record_metrics(all, now, &test, true))))
        return false;
    if (all->evaluations > before || !interrupt_signal()) /* otherwise it is still due when the run resumes */
        monitor_advance(&all->watch, &all->post);
    if (run_is_decided(all))
        all->stopping = true;
    return true;
}
