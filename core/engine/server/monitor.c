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
    monitor->update_interval = 1;
    if (monitor->period == EVERY_AUTO && job->settings.rounds != NO_LIMIT &&
        job->budget.planned_steps == NO_LIMIT) {
        monitor->period = EVERY_UPDATE;
        monitor->update_interval = even_interval(job->settings.rounds, 1);
    } else if (monitor->period == EVERY_STEPS)
        monitor->interval = (uint64_t)every->integer;
    else if (monitor->period == EVERY_EPOCH ||
             (monitor->period == EVERY_AUTO && monitor->patience > 0 && job->built_in_role))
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
        (struct monitor){.patience = (uint64_t)setting_or(settings, "train.early_stopping.patience", 0),
                         .min_delta = setting_or(settings, "train.early_stopping.min_delta", 0),
                         .best_row.validation_loss = INFINITY};
    plan_evaluations(monitor, job);
    if (monitor->patience > 0 && monitor->period == EVERY_END)
        return refuse_at(error, setting(settings, "eval.every"),
                         "early stopping needs evaluations before the `end`");
    if (monitor->period == EVERY_EPOCH && !job->built_in_role)
        return refuse_at(error, setting(settings, "eval.every"), "only the built-in worker has epochs");
    if (monitor->patience > 0 && !criterion_of_early_stopping(&monitor->stopping_criterion, job, error))
        return false;
    monitor->best = monitor->stopping_criterion.higher_is_better ? -INFINITY : INFINITY;
    const sspfw_value *target = setting(settings, "eval.target");
    if (target && !target_read(&monitor->target, target))
        return refuse_at(error, target, "`target` needs one of these forms: " TARGET_FORMS);
    return !target || criterion_of_target(&monitor->target_criterion, job, &monitor->target, target, error);
}

void monitor_advance(struct monitor *monitor, const struct dispatcher *dispatcher) {
    monitor->last_update = dispatcher->updates;
    if (monitor->interval == 0)
        monitor->next_steps =
            dispatcher->steps + max_u64(monitor->min_interval, dispatcher->steps / monitor->growth_divisor);
    else
        monitor->next_steps = (dispatcher->steps / monitor->interval + 1) * monitor->interval;
}

static double value_of(const struct criterion *criterion, const struct dispatcher *dispatcher,
                       const struct score_list *scores) {
    return criterion->metric != NONE  ? metric_recent(&dispatcher->metrics[criterion->metric])
           : criterion->score != NONE ? scores->items[criterion->score].value
                                      : (double)NAN;
}

/* Returns whether `value` is the best so far. Where a metric has no value, as when no worker has reported it
 * since the evaluation before, the evaluation costs no patience. */
static bool track_best(struct monitor *monitor, double value, const struct metrics_row *row) {
    if (isnan(value) && !criterion_is_loss(&monitor->stopping_criterion))
        return false;
    const double sign = monitor->stopping_criterion.higher_is_better ? -1 : 1;
    const bool has_gained = sign * value < sign * monitor->best - monitor->min_delta;
    monitor->evaluations_without_gain = has_gained ? 0 : monitor->evaluations_without_gain + 1;
    const bool better = sign * value < sign * monitor->best;
    if (better) {
        monitor->best = value;
        monitor->best_row = *row;
    }
    return better;
}

bool monitor_record(struct monitor *monitor, const struct dispatcher *dispatcher,
                    const struct metrics_row *row, const struct score_list *test,
                    const struct score_list *validation) {
    if (monitor->target_reached || monitor_out_of_patience(monitor))
        return false;
    monitor->target_reached =
        monitor->target.name &&
        target_is_met(&monitor->target, value_of(&monitor->target_criterion, dispatcher, test));
    const bool better =
        monitor->patience > 0 &&
        track_best(monitor, value_of(&monitor->stopping_criterion, dispatcher, validation), row);
    return better || monitor->target_reached;
}
