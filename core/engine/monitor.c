/* The evaluation schedule, targets and early stopping. All go by steps and versions, so a replay repeats
 * them. */
#include "core/engine/monitor.h"

#include <math.h>

enum {
    AUTOMATIC_EVALUATIONS = 20
};

static uint64_t larger(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

/* Rounded up, so that the last evaluation is the one at the end, and not one a few steps before it. */
static uint64_t even_interval(uint64_t steps, uint64_t shortest) {
    const uint64_t count =
        larger(1, steps / shortest < AUTOMATIC_EVALUATIONS ? steps / shortest : AUTOMATIC_EVALUATIONS);
    return steps / count + (steps % count > 0);
}

static void plan_evaluations(struct monitor *watch, const struct job *work) {
    const sspfw_value *every = setting(&work->set, "eval.every");
    watch->period = every->type == SSPFW_VALUE_INT ? EVERY_STEPS : (enum evaluation_period)every->integer;
    /* Left to itself, it never evaluates more rows than it trains on. */
    watch->shortest = larger(1, (job_test_rows(work) + work->parts.held_out.count) / work->batch_rows);
    /* With no rows to score, an evaluation is only a row of metrics, so there can be many. */
    const bool for_plugins = !work->built_in && job_test_rows(work) == 0;
    watch->growth = for_plugins ? 32 : 4;
    watch->shortest = for_plugins ? work->set.workers : watch->shortest;
    if (watch->period == EVERY_STEPS)
        watch->interval = (uint64_t)every->integer;
    else if (watch->period == EVERY_EPOCH || (watch->period == EVERY_AUTO && watch->patience > 0))
        watch->interval = work->epoch_steps;
    else if (watch->period == EVERY_END)
        watch->interval = NO_LIMIT;
    else if (!for_plugins && isinf(work->set.seconds) && isinf(work->set.tolerance) &&
             work->planned_steps != NO_LIMIT)
        watch->interval = even_interval(work->planned_steps, watch->shortest);
    watch->next_steps = watch->interval ? watch->interval : watch->shortest;
}

static bool check_target(const struct monitor *watch, const struct job *work, struct error *error) {
    const sspfw_value *target = setting(&work->set, "eval.target");
    if (!target)
        return true;
    if (isnan(watch->target_accuracy) == isnan(watch->target_loss))
        return refuse_at(error, target, "`target` needs one of `accuracy` and `loss`");
    if (job_test_rows(work) == 0)
        return refuse_at(error, target, "`target` is judged on test rows, and the dataset has none");
    if (!isnan(watch->target_accuracy) && work->data.form.task != SSPFW_CLASSIFICATION)
        return refuse_at(error, target, "`accuracy` needs classes, and the dataset's task is regression");
    return true;
}

bool monitor_create(struct monitor *made, const struct job *work, struct error *error) {
    const struct settings *set = &work->set;
    *made = (struct monitor){.target_accuracy = setting_or(set, "eval.target.accuracy", NAN),
                             .target_loss = setting_or(set, "eval.target.loss", NAN),
                             .patience = (uint64_t)setting_or(set, "train.early_stopping.patience", 0),
                             .min_delta = setting_or(set, "train.early_stopping.min_delta", 0),
                             .best_row.validation_loss = INFINITY};
    plan_evaluations(made, work);
    if (made->patience > 0 && made->period == EVERY_END)
        return refuse_at(error, setting(set, "eval.every"),
                         "early stopping needs evaluations before the `end`");
    if (made->period == EVERY_EPOCH && !work->built_in)
        return refuse_at(error, setting(set, "eval.every"), "only the built-in worker has epochs");
    return check_target(made, work, error);
}

void monitor_advance(struct monitor *watch, const struct station *post) {
    watch->last_update = post->updates;
    if (watch->interval == 0)
        watch->next_steps = post->steps + larger(watch->shortest, post->steps / watch->growth);
    else
        watch->next_steps = (post->steps / watch->interval + 1) * watch->interval;
}

void monitor_record(struct monitor *watch, struct server *hub, const struct metrics_row *row) {
    if (watch->reached || monitor_out_of_patience(watch))
        return;
    watch->reached = row->test_accuracy >= watch->target_accuracy || row->test_loss <= watch->target_loss;
    const double best = watch->best_row.validation_loss;
    const bool better = row->validation_loss < best;
    watch->disappointments = row->validation_loss < best - watch->min_delta ? 0 : watch->disappointments + 1;
    if (better)
        watch->best_row = *row;
    if (better || watch->reached)
        server_keep(hub, &hub->values, hub->face.version);
}
