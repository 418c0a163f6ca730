/* The descriptions of a job's servers, roles, queues and metrics. */
#pragma once

#include "core/model/groups.h"
#include "core/model/model.h"
#include "core/settings/schedule.h"

struct job;

/* In place of an index: there is none. */
#define NONE UINT32_MAX

enum {
    MAX_METRICS = 1024,
    MAX_POLICY_METRICS = 16
};

struct server_spec {
    const struct job *job;
    const struct layout *layout;
    bool sparse;           /* pushes and answers carry only the weights that the batches touch */
    bool overlap;          /* workers compute while they wait for an answer */
    bool chooses;          /* the policy chooses who computes; see server/population.h */
    bool uses_dataset;     /* the model takes the dataset's rows */
    bool opened_by_plugin; /* a worker plugin has a replica of the model */
    uint32_t index;
    uint32_t rank;    /* the MPI rank that hosts the server, or NONE if it is spread over the shards */
    uint32_t pushers; /* workers that push to the server. Its policy knows only these, numbered from 0 */
    uint32_t copies;  /* workers that hold a copy of the model */
    const struct plugin *policy, *optimizer;
    const struct plugin *worker_policy;  /* `policy`, or a second copy of it under `executor.serialize` */
    uint32_t first_metric, metric_count; /* the range of the policy's metrics in job->metrics */

    /* Vectors beside the weights. A worker's own are the policy's and then, under `topk`, the residual. */
    uint32_t answer_extras, push_extras, own_vectors;

    const sspfw_bounds *tensors; /* of the trained tensors, for the policy */
    uint64_t tensor_count;
    struct schedule schedule;
    struct groups groups;

    const char *name;
    const char *prefix; /* "servers.NAME." or "", to name the server's config keys in messages */
    const sspfw_value *section, *policy_section, *optimizer_section;
    const sspfw_value *tuning; /* the section with `freeze`, `groups` and `init_*`: `train`, or its own */
    const sspfw_value *init;   /* the path of the initial weights, or NULL */
    sspfw_data own_row_format; /* from the model's `inputs` and `outputs`, unless `uses_dataset` */
    struct model_spec model_spec;
    struct model model; /* an instance that gives the layout, and never computes */

    /* The values of version 0. Under MPI a rank makes only its own slice of a sparse model's. They are freed
     * once the servers and the workers have theirs. */
    struct parameters initial;
    struct slice initial_slice;
    struct arena initial_arena;
    uint64_t initial_hash;

    uint64_t max_plugin_rows; /* the largest batch that a worker plugin passes to `forward` */
};

/* The vectors in an answer's `extras`, and in a push's. */
static inline uint32_t answer_vectors(const struct server_spec *spec) {
    return spec->answer_extras + spec->own_vectors;
}

static inline uint32_t push_vectors(const struct server_spec *spec) {
    return spec->own_vectors + spec->push_extras;
}

/* A role is a range of workers that all do the same thing. */
struct role_spec {
    uint32_t first, count;  /* the role has workers first to first + count - 1 */
    uint32_t *first_pusher; /* by server: the pusher number of worker `first`; NONE if it does not push */
    uint32_t *queue_uses;   /* by queue: SSPFW_WILL_PUT and SSPFW_WILL_TAKE */
    bool overlap;           /* its workers compute while they wait for an answer */
    const char *name;
    const struct plugin *plugin; /* NULL for the built-in worker */
    const sspfw_value *section;
    uint64_t handles_hash; /* of the servers, queues and metrics that its workers open */
    uint64_t plugin_bytes; /* that each of its workers asks for, with its replicas that do not push */
};

struct queue_spec {
    const char *name;
    const sspfw_value *section;
    uint64_t capacity, record_size; /* in records, and in bytes */
    bool drops_oldest;
    uint32_t uses; /* SSPFW_WILL_PUT and SSPFW_WILL_TAKE, of all roles together */
};

struct metric_spec {
    const char *name;
    bool latest; /* show the latest value, not the mean */
};

/* The number by which a server's policy knows a worker of this role, or NONE if it does not push there. */
static inline uint32_t role_pusher_number(const struct role_spec *role, uint32_t server, uint32_t worker) {
    return role->first_pusher[server] == NONE ? NONE : role->first_pusher[server] + (worker - role->first);
}
