/* What reports and sweeps read of a run's summary.json and config.yaml. A missing or null number is NaN. */
#pragma once

#include "core/config/config.h"

enum {
    PERCENTILES = 101
};

struct worker_summary {
    size_t index;     /* the worker's number in the whole run */
    const char *role; /* NULL if the run has no roles */
    double steps, accepted, rejected, invalid;
    double mean, median, max; /* the staleness of the worker's pushes */
    double waiting_share;
};

struct server_summary {
    const char *name, *policy;
    double version, steps, weight_norm, weight_sparsity, weight_kurtosis;
    double bytes_pushed, bytes_pulled;
    double pushes, accepted, rejected, invalid; /* all pushes, and those with each verdict */
    double rejected_steps, renewed_pulls, unchanged_pulls;
    double staleness, staleness_bound;
    const double *histogram;
    size_t histogram_count;
    double histogram_overflow;
    const struct worker_summary *per_worker; /* the workers that push to this server */
    size_t per_worker_count;
    /* In place of `per_worker` where there are very many: PERCENTILES entries, from 0 to 100. Otherwise NULL.
     */
    const struct worker_summary *percentiles;
};

struct role_summary {
    const char *name;
    double first_worker, count, steps, waiting_share;
};

struct queue_summary {
    const char *name;
    double put, taken, dropped, left;
};

struct metric_summary {
    const char *name;
    double count, mean, last;
};

/* A score of the saved weights on the test rows. */
struct score_summary {
    const char *name;
    double value;
};

/* All are NaN unless the run was served. */
struct process_summary {
    double joined, left, lost, steps_repeated;
};

struct run_summary {
    const char *name, *executor, *status; /* never NULL */
    const char *policy;                   /* the servers' distinct policies, joined by commas; never NULL */
    const char *message;                  /* NULL if there is none */
    const char *seed;                     /* as text, since a double would round it */
    bool virtual_time, diverged;
    bool unfinished;      /* the run is still going, or was killed */
    bool config_only;     /* it is unfinished and has no summary, so it has no totals */
    const char *taken_at; /* the date and time of an unfinished run's totals, or NULL */
    double share_done;    /* of an unfinished run's budget */
    bool named_servers;   /* the config has `servers` */
    bool no_dataset;      /* the config has roles and no dataset */
    double workers, steps, seconds, samples_per_second;
    double train_loss, test_loss, accuracy;
    struct score_summary *scores; /* all of them, with the loss and the accuracy */
    const char *stopping_metric;  /* what early stopping went by; NULL for the loss */
    double weight_norm;           /* NaN with several servers */
    struct process_summary processes;
    double waiting_share;
    double rejected_share, staleness;     /* over all servers */
    const struct server_summary *servers; /* at least one */
    struct role_summary *roles;
    struct queue_summary *queues;
    struct metric_summary *metrics;
    const char **classes; /* their labels */
    size_t class_count, server_count, role_count, queue_count, metric_count, score_count;
};

/* Reads summary.json. */
bool run_summary_read(struct arena *arena, const char *folder, struct run_summary *summary,
                      struct error *error);

/* Reads the latest that is known of a run, which may be writing to the folder meanwhile. It takes no lock. */
bool run_summary_read_latest(struct arena *arena, const char *folder, struct run_summary *summary,
                             struct error *error);

/* Whether the folder has a summary.json that no later attempt has gone past. */
bool run_has_ended(struct arena *arena, const char *folder);

/* The text of the folder's config.yaml, or NULL after an error. */
const char *run_config_text(struct arena *arena, const char *folder, struct error *error);

/* The folder's config, or NULL if it is missing or damaged. */
const sspfw_value *run_config_read(struct arena *arena, const char *folder);

/* Returns NULL if the run has no such score. */
const struct score_summary *run_score(const struct run_summary *summary, const char *name);

/* Returns NULL if the run's workers have no such metric. */
const struct metric_summary *run_metric(const struct run_summary *summary, const char *name);
