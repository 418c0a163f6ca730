/* The evaluation schedule, targets and early stopping. None goes by time, so a replay repeats them. */
#include "core/engine/server/monitor.h"

#include <math.h>

#include "core/base/minmax.h"

/* The interval for at most 20 evaluations. It is rounded up, so that the last one comes at the end. */
static uint64_t even_interval(uint64_t steps, uint64_t shortest) {
    const uint64_t count = max_u64(1, min_u64(steps / shortest, 20));
    return steps / count + (steps % count > 0);
}

static void plan_evaluations(struct monitor *monitor, const struct job *job) {
    const sspfw_value *every = setting(&job->settings, "eval.every");
    monitor->period = every->type == SSPFW_VALUE_INT ? EVERY_STEPS : (enum evaluation_period)every->integer;
    /* By default, no more rows are evaluated than are trained on. With no rows to score, an evaluation is
     * only a row of metrics, so there can be many. */
    const uint64_t rows = job_test_rows(job) + job->partition.held_out.count;
    const bool for_plugins = !job->built_in_role && job_test_rows(job) == 0;
    monitor->growth_divisor = for_plugins ? 32 : 4;
    monitor->min_interval = for_plugins ? job->settings.workers : max_u64(1, rows / job->batch_rows);
    if (monitor->period == EVERY_STEPS)
        monitor->interval = (uint64_t)every->integer;
    else if (monitor->period == EVERY_EPOCH || (monitor->period == EVERY_AUTO && monitor->patience > 0))
        monitor->interval = job->budget.epoch_steps;
    else if (monitor->period == EVERY_END)
        monitor->interval = NO_LIMIT;
    else if (!for_plugins && isinf(job->settings.seconds) && isinf(job->settings.tolerance) &&
             job->budget.planned_steps != NO_LIMIT)
        monitor->interval = even_interval(job->budget.planned_steps, monitor->min_interval);
    monitor->next_steps = monitor->interval ? monitor->interval : monitor->min_interval;
}

bool monitor_create(struct monitor *monitor, const struct job *job, struct error *error) {
    const struct settings *settings = &job->settings;
    *monitor =
        (struct monitor){.target_accuracy = setting_or(settings, "eval.target.accuracy", NAN),
                         .target_loss = setting_or(settings, "eval.target.loss", NAN),
                         .patience = (uint64_t)setting_or(settings, "train.early_stopping.patience", 0),
                         .min_delta = setting_or(settings, "train.early_stopping.min_delta", 0),
                         .best_row.validation_loss = INFINITY};
    plan_evaluations(monitor, job);
    if (monitor->patience > 0 && monitor->period == EVERY_END)
        return refuse_at(error, setting(settings, "eval.every"),
                         "early stopping needs evaluations before the `end`");
    if (monitor->period == EVERY_EPOCH && !job->built_in_role)
        return refuse_at(error, setting(settings, "eval.every"), "only the built-in worker has epochs");
    const sspfw_value *target = setting(settings, "eval.target");
    if (target && isnan(monitor->target_accuracy) == isnan(monitor->target_loss))
        return refuse_at(error, target, "`target` needs one of `accuracy` and `loss`");
    if (target && job_test_rows(job) == 0)
        return refuse_at(error, target, "`target` is judged on test rows, and the dataset has none");
    if (!isnan(monitor->target_accuracy) && job->dataset.row_format.task != SSPFW_CLASSIFICATION)
        return refuse_at(error, target, "`accuracy` needs classes, and the dataset's task is regression");
    return true;
}

void monitor_advance(struct monitor *monitor, const struct dispatcher *dispatcher) {
    monitor->last_update = dispatcher->updates;
    if (monitor->interval == 0)
        monitor->next_steps =
            dispatcher->steps + max_u64(monitor->min_interval, dispatcher->steps / monitor->growth_divisor);
    else
        monitor->next_steps = (dispatcher->steps / monitor->interval + 1) * monitor->interval;
}

void monitor_record(struct monitor *monitor, struct server *server, const struct metrics_row *row) {
    if (monitor->target_reached || monitor_out_of_patience(monitor))
        return;
    monitor->target_reached =
        row->test_accuracy >= monitor->target_accuracy || row->test_loss <= monitor->target_loss;
    const double best = monitor->best_row.validation_loss;
    const bool better = row->validation_loss < best;
    monitor->evaluations_without_gain =
        row->validation_loss < best - monitor->min_delta ? 0 : monitor->evaluations_without_gain + 1;
    if (better)
        monitor->best_row = *row;
    if (better || monitor->target_reached)
        server_choose(server, &server->values, server->abi.version);
}
