/* Looking at the weights during a run: checks for divergence, evaluations, and whether to stop training. */
#pragma once

#include "core/run/run.h"

static inline bool run_evaluation_due(const struct run *run) {
    return monitor_due(&run->monitor, &run->dispatcher);
}

/* Makes the evaluation that is due, and sets run->stopping if its result ends the training. */
bool run_evaluate(struct run *run, double now);

/* Scores the present weights on the test rows. After Ctrl-C it gives up soon, and the result then has no
 * rows. */
bool run_test(struct run *run, bool final, struct scores *result);

/* Scores the present weights on the held-out rows. */
bool run_validate(struct run *run, struct scores *result);

/* Adds a row to metrics.csv for the present weights, whose test scores are `test`. With `counts`, the row
 * also counts for early stopping and the target. */
bool run_record_metrics(struct run *run, double now, const struct scores *test, bool counts);

/* Whether something other than a budget has ended the training. */
static inline bool run_ended_early(const struct run *run) {
    return dispatcher_diverged_server(&run->dispatcher) || run->dispatcher.stopped ||
           run->monitor.target_reached || monitor_out_of_patience(&run->monitor);
}

/* The test scores of the latest evaluation, as an object by name; null if there are none. */
json_t *run_last_scores(const struct run *run);

/* For a resumed run: takes back what run_last_scores gave. `scores` may be NULL. */
void run_restore_last_scores(struct run *run, const json_t *scores);
