/* worker_rows.csv: how many rows of each class each worker has. docs/output.md describes it. */
#pragma once

#include "core/engine/job/job.h"
#include "core/store/folder.h"

/* Where the rows are not divided, it only removes the file of an earlier attempt. */
bool worker_rows_write(const struct job *job, struct run_folder *folder, struct error *error);
