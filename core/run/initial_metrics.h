/* metrics.initial.csv: the evaluation at step 0. */
#pragma once

#include "core/run/run.h"

/* For a run that has taken no step, once its recorder has started. The row is kept out of metrics.csv, whose
 * rows all have a training loss, and it counts for neither early stopping nor a target. */
bool initial_metrics_write(struct run *run, struct run_folder *folder, struct error *error);
