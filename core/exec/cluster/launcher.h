/* Running mpirun as a child, and leaving nothing of it behind. */
#pragma once

#include "core/base/error.h"

/* SSPFW_MPIRUN, or `mpirun`. */
const char *launcher_program(void);

struct attempt {
    int status; /* the launcher's */
    bool wrote; /* the watched file was written anew */
};

/* Runs the command to its end. A signal to this process is passed on to the ranks, so that they save the run.
 * Once the file `watched` is written the job is over, and a launcher that then hangs is killed. False if it
 * cannot be started. */
bool launcher_run(const char *const *words, const char *watched, struct attempt *attempt,
                  struct error *error);
