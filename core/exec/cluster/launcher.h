/* Running mpirun as a child, and leaving nothing of it behind. */
#pragma once

#include "core/store/folder.h"

/* SSPFW_MPIRUN, or `mpirun`. */
const char *launcher_program(void);

struct attempt {
    int status;      /* the launcher's exit status */
    bool started;    /* the run took the folder, and wrote its config.yaml */
    bool summarized; /* the run wrote its summary.json */
};

/* Runs the command to its end. A signal to this process is passed on to the ranks, so that they save the run.
 * A launcher that stays once the job is over is killed. False if it cannot be started. */
bool launcher_run(const char *const *words, const struct run_folder *folder, struct attempt *attempt,
                  struct error *error);
