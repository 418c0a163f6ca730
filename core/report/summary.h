/* What reports and sweeps use of a run's summary.json. A number that is missing or null is NaN. */
#ifndef CORE_REPORT_SUMMARY_H
#define CORE_REPORT_SUMMARY_H

#include "core/base/arena.h"
#include "core/base/error.h"

struct worker_summary {
    size_t index;     /* among all workers */
    const char *role; /* NULL if the run has none */
    double steps, accepted, rejected, invalid;
    double mean, median, max; /* of staleness */
    double waiting_share;
};

struct server_summary {
    const char *name, *policy;
    double version, steps, weight_norm;
    double accepted, rejected, invalid; /* pushes */
    double rejected_steps, renewed_pulls, unchanged_pulls;
    double staleness, staleness_bound;
    const double *histogram;
    size_t histogram_count;
    double histogram_overflow;
    const struct worker_summary *per_worker; /* those that push to it */
    size_t per_worker_count;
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

struct run_summary {
    const char *name, *executor, *status; /* never NULL */
    const char *policy;                   /* each of the servers' policies once; never NULL */
    const char *message;                  /* NULL if there is none */
    const char *seed;                     /* as text, since a double would round it */
    bool virtual_time, diverged;
    bool named_servers; /* the config has `servers` */
    bool no_dataset;    /* it has roles and no dataset */
    double workers, steps, seconds, samples_per_second;
    double train_loss, test_loss, accuracy, auc, r2;
    double weight_norm; /* NaN with several servers */
    double waiting_share;
    double rejected_share, staleness;     /* over all servers */
    const struct server_summary *servers; /* at least one */
    const struct role_summary *roles;
    const struct queue_summary *queues;
    const struct metric_summary *metrics;
    size_t server_count, role_count, queue_count, metric_count;
};

bool run_summary_read(struct arena *arena, const char *folder, struct run_summary *summary,
                      struct error *error);

/* NULL if the run's workers have no such metric. */
const struct metric_summary *run_metric(const struct run_summary *summary, const char *name);

#endif
