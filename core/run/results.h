/* The end of a run: its status, which weights are saved, and the files that say so. */
#pragma once

#include "core/run/run.h"

struct server_results {
    const struct parameters *values; /* the ones that are saved */
    uint64_t version;
    struct push_statistics total; /* the statistics of all its workers */
};

struct results {
    enum run_status status;
    char message[2048]; /* empty unless it diverged or failed */
    struct server_results *servers;
    uint32_t server_count;
    uint64_t weights_hash; /* of the saved weights of all servers */
    struct scores test;    /* of the main server */
    double waiting_share;
    bool saved;      /* the weights are on disk */
    bool summarized; /* summary.json is on disk */
};

/* Call it after an executor, whatever that returned. It writes all that it can, the summary last. */
void results_write(struct results *results, struct run *run, struct run_folder *folder);

void results_free(struct results *results);

bool summary_write(const struct results *results, const struct run *run, struct file_location location,
                   struct error *error);
