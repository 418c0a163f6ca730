/* The stages of job_create, in their order. */
#pragma once

#include "core/engine/job/job.h"

/* These read the config's servers, what each one's policy asks of the job, and the roles. They open their
 * plugins. */
bool servers_read(struct job *job, struct error *error);
bool policies_read(struct job *job, struct error *error);
bool roles_read(struct job *job, struct error *error);

/* Needs the dataset. Finds each model's tensors. */
bool servers_create_models(struct job *job, struct error *error);

/* The first stage whose memory grows with the models. Without worker plugins it comes last. */
bool servers_make_initial_weights(struct job *job, struct error *error);

/* Creates one worker of each role to learn what it opens, and numbers each server's pushers. */
bool roles_inspect_plugins(struct job *job, struct error *error);

/* These set what depends on who pushes, such as the schedules, and whether pushes are sparse. */
bool policies_finish_setup(struct job *job, struct error *error);
bool servers_finish_setup(struct job *job, struct error *error);
