/* A whole run in a checkpoint. No thread may be in a step while one is taken. */
#ifndef CORE_EXEC_SNAPSHOT_H
#define CORE_EXEC_SNAPSHOT_H

#include "core/exec/run.h"

/* Saves what this process has of the run. With `lost`, nothing of the workers but what the station knows. */
bool run_save(struct run *all, struct checkpoint *state, bool lost);

/* Loads it into a run that is newly created. `marks` gets how far the records had got. */
bool run_load(struct run *all, struct checkpoint *state, const struct resumption *how,
              struct recorder_marks *marks, struct error *error);

/* From now on the run writes checkpoints to the folder, if its config says so. */
void run_start_checkpoints(struct run *all, struct run_folder *folder);

bool run_checkpoint_due(const struct run *all);

/* Writes a checkpoint, unless the run has failed or diverged. `extra`, which may be NULL, adds the executor's
 * own state. False if the run has failed, now or before. */
bool run_checkpoint(struct run *all, void (*extra)(void *context, struct checkpoint *state), void *context);

/* The same for a run that has failed because it has lost workers. */
bool run_checkpoint_without_workers(struct run *all, struct error *error);

#endif
