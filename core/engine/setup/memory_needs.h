/* Dry runs that find how much memory a server's plugins ask the host for. */
#pragma once

#include "core/engine/job/job.h"

/* Memory that grows with the number of weights. */
struct linear_bytes {
    double fixed, per_weight;
};

static inline double bytes_for(struct linear_bytes bytes, double weights) {
    return bytes.fixed + bytes.per_weight * weights;
}

/* One half of a policy: that of a shard, or that of a worker. */
struct half_needs {
    struct linear_bytes policy, optimizer;
    struct linear_bytes vectors; /* of a worker: its weights, its gradient, and the host's other copies */
};

struct memory_needs {
    struct half_needs server, worker;
    uint64_t sums;      /* the number of vectors that the policy has from `new_sum` */
    bool scatters;      /* the optimizer takes a sparse gradient as a dense one */
    double working_set; /* the weights in one push */
    double runs;        /* the number of runs of consecutive indices in one push */
    uint32_t steps_per_push;
};

/* Creates the policy and the optimizer for two small numbers of weights, so it costs little however large the
 * model is. If a plugin fails, `needs` has what was found until then. */
bool memory_needs_find(struct memory_needs *needs, const struct server_spec *spec, struct error *error);

/* The work that goes into one version. */
struct round_size {
    double pushes, steps;
};

/* The work in the first version under a policy that chooses, from a dry run on one weight. */
struct round_size memory_sample_round(const struct server_spec *real);

/* The bytes of one instance of the model, which are mostly its activations. 0 if it cannot be created. */
double memory_of_model(const struct server_spec *spec, uint64_t rows, bool training);
