/* A whole run in a checkpoint. No thread may be in a step while one is taken. */
#pragma once

#include "core/engine/checkpoint/resumption.h"
#include "core/run/run.h"

/* Saves this process's part of the run. With `lost`, it saves no more of the workers than the dispatcher
 * knows. */
bool run_save(struct run *run, struct checkpoint *checkpoint, bool lost);

/* Loads a checkpoint into a newly created run. `positions` gets the lengths that the files then had. */
bool run_load(struct run *run, struct checkpoint *checkpoint, const struct resumption *resumption,
              struct recorder_positions *positions, struct error *error);

/* From now on the run writes checkpoints to the folder, if its config says so. */
void run_start_checkpoints(struct run *run, struct run_folder *folder);

bool run_checkpoint_due(const struct run *run);

/* Writes a checkpoint, unless the run has failed or diverged. `extra`, which may be NULL, adds the executor's
 * own state. False if the run has failed, now or before. */
bool run_checkpoint(struct run *run, void (*extra)(void *context, struct checkpoint *checkpoint),
                    void *context);

/* Writes a checkpoint of a run that has failed because it has lost workers. */
bool run_checkpoint_without_workers(struct run *run, struct error *error);
