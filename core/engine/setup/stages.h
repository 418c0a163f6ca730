/* The stages of job_create, in their order. */
#pragma once

#include "core/engine/job/job.h"

/* These two read the config's servers and roles, and open their plugins. */
bool servers_read(struct job *job, struct error *error);
bool roles_read(struct job *job, struct error *error);

/* Needs the dataset. Finds each model's tensors. */
bool servers_create_models(struct job *job, struct error *error);

/* The first stage whose memory grows with the models. Without worker plugins it comes last. */
bool servers_make_initial_weights(struct job *job, struct error *error);

/* Creates one worker of each role to learn what it opens, and numbers each server's pushers. */
bool roles_inspect_plugins(struct job *job, struct error *error);

/* Sets what depends on who pushes: the schedules, and whether pushes are sparse. */
bool servers_finish_setup(struct job *job, struct error *error);

/* Finds what each policy asks of the job. It comes between servers_read and roles_read. */
bool policies_read(struct job *job, struct error *error);

/* It comes after roles_inspect_plugins. */
bool policies_finish_setup(struct job *job, struct error *error);
