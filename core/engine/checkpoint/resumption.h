/* Whether a job may go on from a checkpoint, and what is different when it does. */
#pragma once

#include <jansson.h>

#include "core/engine/job/job.h"
#include "core/store/checkpoint.h"

struct resumption {
    uint32_t old_workers;
    bool workers_changed;  /* some role has another number of workers, so no worker's state carries over */
    bool workers_lost;     /* the checkpoint has only the servers' state, since a rank had fallen silent */
    bool budget_changed;   /* the workers that had left join again */
    bool schedule_changed; /* some server has another `schedule.steps` */
    bool restarts_epoch;  /* new workers start at their first row, as they did in the logs of release 0.1.0 */
    uint64_t added_steps; /* by how much `train.steps` has grown */
};

/* Records the job in a checkpoint, for resumption_plan. */
void resumption_save(struct checkpoint *checkpoint, const struct job *job, const json_t *fingerprints,
                     uint64_t steps, bool workers_lost);

/* Refuses a job that differs from the checkpoint's in more than the harmless keys. Otherwise gives the job
 * the schedules' lengths, the division of the budget and the unseen rows that the checkpoint calls for. Set
 * resumption->restarts_epoch first. */
bool resumption_plan(struct resumption *resumption, struct job *job, struct checkpoint *checkpoint,
                     const json_t *fingerprints, struct error *error);

/* Adds to the event log's `header` what a replay needs to know of this resume. */
void resumption_describe(const struct resumption *resumption, const struct job *job,
                         const struct checkpoint *checkpoint, json_t *header);
