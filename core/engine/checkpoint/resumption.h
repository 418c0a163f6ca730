/* Whether a job may go on from a checkpoint, and what is different when it does. */
#pragma once

#include <jansson.h>

#include "core/engine/job/job.h"

struct resumption {
    uint32_t old_workers;
    bool workers_changed; /* some role has another number of workers, so no worker's state carries over */
    bool workers_lost;    /* the checkpoint has only the servers' state, since a rank had fallen silent */
    bool budget_changed;  /* the workers that had left join again */
    uint64_t added_steps; /* by how much `train.steps` has grown */
};

/* What a checkpoint records of its job, for resumption_plan. */
json_t *checkpoint_metadata(const struct job *job, const json_t *fingerprints, uint64_t steps, bool lost);

/* Refuses a job that differs in more than its budget, workers, executor and delays. Otherwise gives the job
 * the schedule's length and the division of the budget that the checkpoint calls for. */
bool resumption_plan(struct resumption *resumption, struct job *job, const json_t *facts,
                     const json_t *fingerprints, struct error *error);
