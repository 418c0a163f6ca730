/* The stages in which job_create makes its servers, roles and queues, in their order. */
#ifndef CORE_ENGINE_SPECS_H
#define CORE_ENGINE_SPECS_H

#include "core/engine/job.h"

/* Both read the config and open its plugins. */
bool servers_read(job *work, failure *error);
bool roles_read(job *work, failure *error);

/* With the data loaded: the models' tensors, and their first values. */
bool servers_shape(job *work, failure *error);

/* Asks a worker of each role what it opens, and gives out the seats. */
bool roles_survey(job *work, failure *error);

/* What depends on who pushes: schedules, sparse pushes, and the checks of both. */
bool servers_settle(job *work, failure *error);

#endif
