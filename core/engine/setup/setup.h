/* Making a job from a config. */
#pragma once

#include "core/engine/job/job.h"

/* `name` is the run's name if the config gives none. Destroy the job whatever the result. */
bool job_create(struct job *job, const sspfw_value *unchecked, const char *name,
                const struct environment *environment, struct error *error);

/* These are the first two stages of job_create, for a command that needs only the data. */
bool job_read_config(struct job *job, const sspfw_value *unchecked, const char *name,
                     const struct environment *environment, struct error *error);
bool job_create_dataset(struct job *job, struct error *error);

/* Creates and destroys the servers, the monitor and a worker of each role, to find the errors that only they
 * can report. */
bool job_dry_run(const struct job *job, struct error *error);

/* For when no more dispatchers will be created. It keeps the initial weights that worker plugins need. */
void job_free_initial_weights(struct job *job);

void job_destroy(struct job *job);
