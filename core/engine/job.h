/* A job: all that follows from a config, and stays as it is while the run goes on. */
#ifndef CORE_ENGINE_JOB_H
#define CORE_ENGINE_JOB_H

#include "core/engine/delay.h"
#include "core/engine/model.h"
#include "core/engine/partition.h"
#include "core/engine/schedule.h"

/* Start it as {0}. Must not move once created. */
typedef struct {
    arena memory;
    loader plugins;
    environment shared;
    settings set;
    const plugin *policy, *optimizer;
    const plugin *worker_policy; /* the copy of the policy that workers use */
    const sspfw_value *policy_section, *optimizer_section;
    dataset data;
    model_recipe recipe;
    model probe; /* an instance that is only asked about itself */
    const layout *plan;
    parameters first; /* version 0 */
    partition parts;
    schedule rates;
    delay added;
    bool sparse;            /* pushes and answers carry only the weights that a batch touches */
    bool overlap;           /* workers compute while they wait */
    uint64_t batch_rows;    /* in the largest batch */
    uint64_t epoch_steps;   /* in one pass of all workers */
    uint64_t planned_steps; /* of all workers, or NO_LIMIT */

    /* If it was resumed with another number of workers: how many it first had, the steps in one pass of
     * those, and the steps taken before. */
    uint32_t first_workers;
    uint64_t first_epoch_steps, steps_before;
} job;

/* A server's part of the weights. The buffers are the first one's. */
typedef struct {
    uint64_t first, count, buffers;
} slice;

slice job_slice(const job *work, uint32_t shard, uint32_t shards);

/* `name` is the run's if the config gives none. Destroy the job whatever the result. */
bool job_create(job *made, const sspfw_value *unchecked, const char *name, const environment *shared,
                failure *error);

/* Works out `planned_steps` from the workers' budgets. */
void job_count_steps(job *work);

/* The most steps that a worker takes, or NO_LIMIT. */
uint64_t job_budget(const job *work, uint32_t worker);

void job_destroy(job *work);

/* Starts and stops a server, a worker and a monitor, to find what only they can refuse. */
bool job_rehearse(const job *work, failure *error);

#endif
