/* When to evaluate, and what follows from the results: a target reached, or an early stop. */
#pragma once

#include "core/engine/job/criterion.h"
#include "core/engine/server/dispatcher.h"

struct monitor {
    enum evaluation_period period;
    uint64_t interval;        /* steps between evaluations; 0 if the interval grows as the run goes on */
    uint64_t update_interval; /* under EVERY_UPDATE: versions between evaluations */
    uint64_t min_interval;    /* the least that a growing interval can be */
    uint64_t growth_divisor;  /* a growing interval is the steps so far, divided by this */
    uint64_t next_steps;      /* the count of steps at which the next evaluation is due */
    uint64_t last_update;     /* dispatcher->updates at the latest evaluation */
    struct target target;
    struct criterion target_criterion;
    bool target_reached;

    /* Early stopping. */
    uint64_t patience, evaluations_without_gain;
    double min_delta;
    struct criterion stopping_criterion; /* its name is NULL without early stopping */
    double best;                         /* of the criterion; infinitely bad until there is one */
    struct metrics_row best_row;         /* the evaluation that gave `best` */
};

bool monitor_create(struct monitor *monitor, const struct job *job, struct error *error);

static inline bool monitor_due(const struct monitor *monitor, const struct dispatcher *dispatcher) {
    return monitor->period == EVERY_UPDATE
               ? dispatcher->updates >=
                     (monitor->last_update / monitor->update_interval + 1) * monitor->update_interval
               : dispatcher->steps >= monitor->next_steps;
}

/* Schedules the evaluation after the one that is due. */
void monitor_advance(struct monitor *monitor, const struct dispatcher *dispatcher);

/* Records an evaluation of the server's present weights, and returns whether to choose them: they are
 * the best, or reach the target. Call it before the workers' recent metrics are reset. */
bool monitor_record(struct monitor *monitor, const struct dispatcher *dispatcher,
                    const struct metrics_row *row, const struct score_list *test,
                    const struct score_list *validation);

/* Whether early stopping is on, and goes by something other than the loss. */
static inline bool monitor_stops_on_metric(const struct monitor *monitor) {
    return monitor->patience > 0 && !criterion_is_loss(&monitor->stopping_criterion);
}

static inline bool monitor_out_of_patience(const struct monitor *monitor) {
    return monitor->patience > 0 && monitor->evaluations_without_gain >= monitor->patience;
}
