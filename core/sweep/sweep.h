/* Sweeps: running a config for many settings and seeds, and ranking the results. See docs/sweeps.md. */
#ifndef CORE_SWEEP_SWEEP_H
#define CORE_SWEEP_SWEEP_H

#include "core/loader/instance.h"

struct sweep_request {
    const sspfw_value *config; /* unchecked */
    const char *name;          /* for a config that gives none */
    const char *folder;        /* NULL for runs/NAME-sweep */
    uint64_t jobs;             /* runs at once; 0 to choose by the executors */
    bool force;                /* repeat finished runs too, and replace another sweep's results */
    struct environment shared;
};

/* Runs what is not yet finished, as `run` commands of this program, then prints and writes the results. A run
 * that fails makes it fail, once all that is done. */
bool sweep_run(const struct sweep_request *request, struct error *error);

#endif
