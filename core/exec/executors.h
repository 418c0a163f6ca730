/* The executors. Each takes a run that has been created, runs it until it is over or a signal
 * comes, and sets its `seconds`. False means that run->error says what went wrong. */
#pragma once

#include "core/run/run.h"

/* `contexts` has run->threads entries. */
bool threads_execute(struct run *run, struct thread_context *contexts);

/* `checkpoint` is the one that the run was loaded from; NULL if none, or if some workers must join. */
bool sim_execute(struct run *run, struct thread_context *context, struct checkpoint *checkpoint);

/* Follows the log until it ends, or until the server has version `until`. It also stops, and sets *resumed,
 * where the run was resumed with other workers or another budget; log->header then says which. */
bool replay_execute(struct run *run, struct thread_context *context, struct event_reader *log, uint64_t until,
                    bool *resumed);
