/* The end of a run: its status, which weights are saved, and the files that say so. */
#pragma once

#include "core/run/run.h"
#include "core/run/weight_shape.h"

struct server_results {
    bool is_chosen; /* the saved values are the chosen ones, and not the last */
    uint64_t version;
    double weight_norm;
    struct weight_shape shape;    /* NaN until the run ends */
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

/* Call it after an executor, whatever that returned, and after interim_report_wait. It writes all that it
 * can, the summary last. */
void results_write(struct results *results, struct run *run, struct run_folder *folder);

void results_free(struct results *results);

/* The summary of a run in progress at training time `now`. Its scores are those of the latest evaluation. */
json_t *results_so_far(struct run *run, double now);

/* What summary.json holds. `seconds` is the training time. */
json_t *summary_describe(const struct results *results, const struct run *run, double seconds);

/* Writes a summary atomically, and releases it. */
bool summary_write(json_t *summary, struct file_location location, struct error *error);
