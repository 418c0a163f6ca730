/* A job: all that follows from a config, and stays as it is while the run goes on. It has servers, roles and
 * queues. A config that names none has one server, `model`, and one role, with the built-in worker. */
#ifndef CORE_ENGINE_JOB_H
#define CORE_ENGINE_JOB_H

#include "core/engine/delay.h"
#include "core/engine/model.h"
#include "core/engine/partition.h"
#include "core/engine/schedule.h"

struct job;

#define NONE UINT32_MAX

enum {
    MAX_METRICS = 1024
};

struct server_spec {
    const struct job *work;
    const struct layout *plan;
    bool sparse;  /* pushes and answers carry only the weights that a batch touches */
    bool overlap; /* workers compute while they wait */
    bool on_data; /* its model takes the dataset's rows */
    bool opened;  /* by a worker plugin */
    uint32_t index;
    uint32_t rank;    /* that hosts it on MPI; NONE if it is spread over the shards */
    uint32_t pushers; /* its policy knows only these workers, by the numbers of their seats */
    uint32_t users;   /* workers that have a copy of its model */
    const struct plugin *policy, *optimizer;
    const struct plugin *worker_policy; /* the copy of the policy that workers use */
    struct schedule rates;
    const char *name;
    const char *prefix; /* of its keys in the config */
    const sspfw_value *section, *policy_section, *optimizer_section;
    const sspfw_value *init; /* or NULL */
    sspfw_data form;         /* unless it is `on_data` */
    struct model_recipe recipe;
    struct model probe;      /* an instance that is only asked about itself */
    struct parameters first; /* version 0 */
    uint64_t plugin_rows;    /* the most that a worker plugin gives to `forward` */
};

struct role_spec {
    uint32_t first, count; /* of its workers, among all */
    uint32_t *first_seat;  /* at each server; NONE where it does not push */
    bool overlap;
    const char *name;
    const struct plugin *source; /* NULL for the built-in worker */
    const sspfw_value *section;
    uint64_t opened; /* a hash of what its workers open */
};

struct queue_spec {
    const char *name;
    const sspfw_value *section;
    uint64_t capacity, record_size;
    bool drops_oldest;
    uint32_t uses; /* of all roles together */
};

struct metric_spec {
    const char *name;
    bool latest; /* value is shown, and not the mean */
};

/* Start it as {0}. Must not move once created. */
struct job {
    struct arena arena;
    struct loader plugins;
    struct environment shared;
    struct settings set;

    struct server_spec *servers;
    struct role_spec *roles;
    struct queue_spec *queues;
    struct metric_spec *metrics;
    uint32_t server_count, role_count, queue_count, metric_count;
    const struct role_spec *built_in; /* or NULL */
    const struct server_spec
        *main;              /* the built-in worker's server, or else the first. Test rows score this one */
    bool named;             /* the config has `servers` */
    uint32_t serving_ranks; /* on MPI; the others run the workers */

    bool has_data;
    struct dataset data;
    struct partition parts;
    struct delay added;
    uint64_t batch_rows;    /* in the built-in worker's largest batch */
    uint64_t epoch_steps;   /* in one pass of all of those */
    uint64_t planned_steps; /* of all workers, or NO_LIMIT */

    /* If it was resumed with another number of workers: how many it first had, the steps in one pass of
     * those, and the steps taken before. */
    uint32_t first_workers;
    uint64_t first_epoch_steps, steps_before;
};

/* `name` is the run's if the config gives none. Destroy the job whatever the result. */
bool job_create(struct job *made, const sspfw_value *unchecked, const char *name,
                const struct environment *shared, struct error *error);

/* Works out `planned_steps` from the workers' budgets. */
void job_count_steps(struct job *work);

/* The most steps that a worker takes, or NO_LIMIT. */
uint64_t job_budget(const struct job *work, uint32_t worker);

/* The number of the metric with that name, or NONE. */
uint32_t job_metric(const struct job *work, const char *name);

const struct role_spec *job_role(const struct job *work, uint32_t worker);

static inline uint32_t role_seat(const struct role_spec *role, uint32_t server, uint32_t worker) {
    return role->first_seat[server] == NONE ? NONE : role->first_seat[server] + (worker - role->first);
}

static inline uint64_t job_test_rows(const struct job *work) {
    return work->main->on_data ? work->data.setup.test_rows : 0;
}

void job_destroy(struct job *work);

/* Starts and stops the servers, a worker of each role and a monitor, to find what only they can refuse. */
bool job_rehearse(const struct job *work, struct error *error);

#endif
