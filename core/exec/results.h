/* The end of a run: how it ended, which weights are kept, and the files that say so. */
#ifndef CORE_EXEC_RESULTS_H
#define CORE_EXEC_RESULTS_H

#include "core/exec/run.h"

/* What is a server's own. */
typedef struct {
    const parameters *values; /* that are saved */
    uint64_t version;
    seat total; /* the statistics of all its workers */
} server_results;

typedef struct {
    ending status;
    char message[2048]; /* empty unless it diverged or failed */
    server_results *servers;
    uint32_t server_count;
    uint64_t weights_hash; /* of all that are saved */
    scores test;           /* of the main server */
    double waiting_share;
    bool saved; /* the weights are on disk */
} results;

/* Call it after an executor, whatever that returned. It writes all that it can, the summary last. */
void results_write(results *outcome, run *all, run_folder *folder);

void results_free(results *outcome);

bool summary_write(const results *outcome, const run *all, const char *path, failure *error);

#endif
