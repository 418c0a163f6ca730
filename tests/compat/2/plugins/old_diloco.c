/* DiLoCo (Douillard et al. 2023). In each round a worker takes `local_steps` with its own optimizer, and
 * pushes how far that moved it. An outer optimizer takes the mean of those for a gradient. An outer SGD at
 * rate 1 is FedAvg with equal weights, and an outer Adam is FedAdam. */
#include <sspfw/policy.h>

#include <string.h>

static const sspfw_option options[] = {
    {"local_steps", SSPFW_INT, .fallback = "50", .min = 1, .max = 1e6, .help = "steps in each round"},
    {"outer", SSPFW_PLUGIN, .kind = SSPFW_KIND_OPTIMIZER,
     .fallback = "{plugin: sgd, lr: 0.7, momentum: 0.9, nesterov: true}",
     .help = "the server's optimizer, which follows no schedule"},
    {0},
};

struct server_half {
    sspfw_vector *sum;
};

static int32_t create(void *self, const sspfw_host *host, sspfw_server *server) {
    ((struct server_half *)self)->sum = server->new_sum(server);
    return server->use_optimizer(server, sspfw_get(host, "outer"));
}

static void turn(void *self, sspfw_server *server, uint32_t worker) {
    (void)worker;
    sspfw_round(server, ((struct server_half *)self)->sum);
}

struct worker_half {
    float *start; /* the round's weights; `pack` subtracts where the worker ended */
};

static int32_t create_worker(void *self, const sspfw_host *host, sspfw_local *local) {
    ((struct worker_half *)self)->start = host->keep(host, "start", local->count, sizeof(float), 0);
    local->steps_per_push = (uint32_t)sspfw_integer(host, "local_steps");
    return SSPFW_OK;
}

static void begin(void *self, sspfw_local *local) {
    memcpy(((struct worker_half *)self)->start, local->weights, local->count * sizeof(float));
}

static const float *pack(void *self, sspfw_local *local) {
    float *start = ((struct worker_half *)self)->start;
    sspfw_add_scaled(start, local->weights, -1, local->count);
    return start;
}

static const sspfw_policy policy = {
    .help = "long rounds of local training, joined by an outer optimizer; also FedAvg and FedAdam",
    .options = options,
    .size = sizeof(struct server_half),
    .worker_size = sizeof(struct worker_half),
    .flags = SSPFW_POLICY_LOCAL_OPTIMIZER,
    .create = create,
    .push = sspfw_accept,
    .turn = turn,
    .create_worker = create_worker,
    .begin = begin,
    .step = sspfw_step_locally,
    .pack = pack,
};
SSPFW_POLICY(policy);
