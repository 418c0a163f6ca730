/* The end of a run: how it ended, which weights are kept, and the files that say so. */
#ifndef CORE_EXEC_RESULTS_H
#define CORE_EXEC_RESULTS_H

#include "core/exec/run.h"

typedef struct {
    ending status;
    char message[2048]; /* empty unless it diverged or failed */
    const parameters *values;
    uint64_t version, weights_hash;
    scores test;
    seat total; /* the statistics of all workers */
    double waiting_share;
    bool saved; /* the weights are on disk */
} results;

/* Call it after an executor, whatever that returned. It writes all that it can, the summary last. */
void results_write(results *outcome, run *all, run_folder *folder);

void results_free(results *outcome);

bool summary_write(const results *outcome, const run *all, const char *path, failure *error);

#endif
