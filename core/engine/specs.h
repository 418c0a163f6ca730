/* The stages in which job_create makes its servers, roles and queues, in their order. */
#ifndef CORE_ENGINE_SPECS_H
#define CORE_ENGINE_SPECS_H

#include "core/engine/job.h"

/* Both read the config and open its plugins. */
bool servers_read(struct job *work, struct error *error);
bool roles_read(struct job *work, struct error *error);

/* With the data loaded: the models' tensors, and their first values. */
bool servers_shape(struct job *work, struct error *error);

/* Asks a worker of each role what it opens, and gives out the seats. */
bool roles_survey(struct job *work, struct error *error);

/* What depends on who pushes: schedules, sparse pushes, and the checks of both. */
bool servers_settle(struct job *work, struct error *error);

#endif
