/* A job: all that follows from a config, and stays constant during the run. A config without `servers` and
 * `roles` has one server, `model`, and one role, with the built-in worker. core/engine/setup makes jobs. */
#pragma once

#include <sspfw/random.h>
#include <string.h>

#include "core/data/conditions.h"
#include "core/data/partition.h"
#include "core/engine/job/specs.h"
#include "core/settings/delay.h"

/* How many steps the job takes. budget.h has the functions. */
struct budget {
    uint64_t planned_steps; /* of all workers together, or NO_LIMIT */
    uint64_t epoch_steps;   /* in one epoch of all built-in workers together */

    /* These are 0 unless the run has been resumed with another number of workers. */
    uint32_t first_workers;     /* the number of workers that the run started with */
    uint64_t first_epoch_steps; /* `epoch_steps` with that number of workers */
    uint64_t steps_before;      /* steps taken before the number last changed */
};

/* Zero-initialize it. Must not move once created. */
struct job {
    struct arena arena;
    struct loader loader;
    struct environment environment;
    struct settings settings;

    struct server_spec *servers;
    struct role_spec *roles;
    struct queue_spec *queues;
    struct metric_spec *metrics;
    uint32_t server_count, role_count, queue_count, metric_count;
    const struct role_spec *built_in_role; /* NULL if every role has a plugin */
    const struct server_spec *main_server; /* the evaluated one: the built-in worker's, or else the first */
    bool has_named_servers;                /* the config has `servers` */
    bool has_timers;                       /* some policy has `timer`, so every event has a time */
    bool has_no_values; /* no weights are made, since this only checks an MPI job that does not fit here */
    uint32_t serving_ranks; /* MPI ranks that host servers; the ranks after them run the workers */

    bool has_dataset;
    struct data_reading reading; /* set it before job_create to resume or replay a run */
    struct dataset dataset;
    struct partition partition;
    uint64_t data_bytes; /* the process's private memory once it had loaded the data */
    uint64_t batch_rows; /* rows in the built-in worker's largest batch */
    struct delay delay;
    const struct conditions *conditions; /* of the simulated workers, or NULL */
    struct budget budget;
};

static inline const struct role_spec *job_role(const struct job *job, uint32_t worker) {
    const struct role_spec *role = job->roles;
    while (worker >= role->first + role->count)
        role++;
    return role;
}

/* The index of the metric with that name, or NONE. */
static inline uint32_t job_metric(const struct job *job, const char *name) {
    for (uint32_t i = 0; i < job->metric_count; i++)
        if (strcmp(job->metrics[i].name, name) == 0)
            return i;
    return NONE;
}

/* The seed from which a worker's steps get their random numbers. */
static inline uint64_t job_step_key(const struct job *job, uint32_t worker) {
    return sspfw_random_key(sspfw_random_key(job->settings.seed, STREAM_STEPS), worker);
}

/* The version of this server that ends the run, or NO_LIMIT. */
static inline uint64_t job_rounds(const struct server_spec *spec) {
    return spec == spec->job->main_server ? spec->job->settings.rounds : NO_LIMIT;
}

static inline uint64_t job_test_rows(const struct job *job) {
    return job->main_server->uses_dataset ? job->dataset.setup.test_rows : 0;
}

/* Whether this process only checks a job that is to run on MPI, and so perhaps on larger machines. */
static inline bool job_checks_for_mpi(const struct job *job) {
    return job->environment.only_checks && setting(&job->settings, "executor")->integer == EXECUTOR_MPI;
}

/* The most threads that all of the job's models allow. */
static inline uint32_t job_max_threads(const struct job *job) {
    uint32_t most = UINT32_MAX;
    for (uint32_t i = 0; i < job->server_count; i++) {
        const uint32_t allowed = job->servers[i].model.setup.max_threads;
        most = allowed > 0 && allowed < most ? allowed : most;
    }
    return most;
}
