/* The workers' budgets of steps. `train.steps`, which they share, is handed out by the dispatcher. */
#pragma once

#include "core/engine/job/job.h"

/* The most steps that a worker takes under `train.epochs` and `train.steps_per_worker`, or NO_LIMIT. */
uint64_t job_budget(const struct job *job, uint32_t worker);

/* Sets budget.planned_steps. */
void job_count_steps(struct job *job);
