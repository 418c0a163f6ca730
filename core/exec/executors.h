/* The executors. Each takes a run that has been created, moves it until all workers have left, and sets its
 * `seconds`. False means that run->error says what went wrong. */
#ifndef CORE_EXEC_EXECUTORS_H
#define CORE_EXEC_EXECUTORS_H

#include "core/exec/run.h"

/* `lanes` has run->threads lanes. */
bool threads_execute(run *all, lane *lanes);

bool sim_execute(run *all, lane *on);

/* Follows the log until it ends, or until the server has version `until`. */
bool replay_execute(run *all, lane *on, event_reader *log, uint64_t until);

#endif
