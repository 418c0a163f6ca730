/* The end of a run: how it ended, which weights are kept, and the files that say so. */
#ifndef CORE_EXEC_RESULTS_H
#define CORE_EXEC_RESULTS_H

#include "core/exec/run.h"

/* What is a server's own. */
struct server_results {
    const struct parameters *values; /* that are saved */
    uint64_t version;
    struct seat total; /* the statistics of all its workers */
};

struct results {
    enum ending status;
    char message[2048]; /* empty unless it diverged or failed */
    struct server_results *servers;
    uint32_t server_count;
    uint64_t weights_hash; /* of all that are saved */
    struct scores test;    /* of the main server */
    double waiting_share;
    bool saved; /* the weights are on disk */
};

/* Call it after an executor, whatever that returned. It writes all that it can, the summary last. */
void results_write(struct results *outcome, struct run *all, struct run_folder *folder);

void results_free(struct results *outcome);

bool summary_write(const struct results *outcome, const struct run *all, const char *path,
                   struct error *error);

#endif
