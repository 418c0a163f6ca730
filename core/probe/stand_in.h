/* A job with the policy and the optimizer of a real server, and a tiny model in place of its own. */
#pragma once

#include "core/engine/worker/thread_context.h"

/* With `sparse`, pushes are sparse if the policy allows it. The job has two shards if the policy allows that.
 * False if the policy refuses this many workers. Destroy the job whatever the result. */
bool stand_in_create(struct job *made, const struct server_spec *real, uint32_t workers, bool sparse,
                     struct error *error);

/* Says whether the next steps on a lane of such a job give a NaN. */
void stand_in_spoil(struct thread_context *on, bool spoiled);
