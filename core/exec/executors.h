/* The executors. Each takes a run that has been created, moves it until all workers have left or a signal
 * comes, and sets its `seconds`. False means that run->error says what went wrong. */
#ifndef CORE_EXEC_EXECUTORS_H
#define CORE_EXEC_EXECUTORS_H

#include "core/exec/run.h"

/* `lanes` has run->threads lanes. */
bool threads_execute(struct run *all, struct lane *lanes);

/* `from` is the checkpoint that the run was loaded from, if nothing has changed since; otherwise NULL. */
bool sim_execute(struct run *all, struct lane *on, struct checkpoint *from);

/* Follows the log until it ends, or until the server has version `until`. It also stops, and sets *resumed,
 * where the run was resumed with other workers or another budget; log->header then says which. */
bool replay_execute(struct run *all, struct lane *on, struct event_reader *log, uint64_t until,
                    bool *resumed);

#endif
