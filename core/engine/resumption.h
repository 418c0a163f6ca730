/* Whether a job may go on from a checkpoint, and what is different when it does. */
#ifndef CORE_ENGINE_RESUMPTION_H
#define CORE_ENGINE_RESUMPTION_H

#include "core/engine/job.h"
#include "core/store/checkpoint.h"

struct resumption {
    uint32_t old_workers;
    bool new_workers;     /* some role has another number of them, so nothing of the old ones carries over */
    bool lost;            /* the checkpoint has only what the server knew of the workers */
    bool reopened;        /* the budget has changed, so those that had left join again */
    uint64_t added_steps; /* to `train.steps` */
};

/* What a checkpoint says of its job. `prints` is the job's fingerprints. */
json_t *resumption_facts(const struct job *work, const json_t *prints, uint64_t steps, bool lost);

/* Refuses a job that differs in more than its budget, workers, executor and delays. Otherwise gives the job
 * the schedule's length and the division of the budget that the checkpoint calls for. */
bool resumption_plan(struct resumption *how, struct job *work, const json_t *facts, const json_t *prints,
                     struct error *error);

/* Hashes of all that a run's result depends on, other than the order of events, and its extent: the workers
 * and the budget, as arguments for --set. NULL with an error. */
json_t *job_fingerprints(const struct job *work, struct error *error);

#endif
