/* Synchronous averaging. Each worker takes `local_steps` plain SGD steps and pushes the sum of their
 * gradients; the server steps on the mean. With one local step this is synchronous SGD, and with more, and
 * plain SGD on the server, it is model averaging. */
#include <sspfw/policy.h>

static const sspfw_option options[] = {
    {"local_steps", SSPFW_INT, .fallback = "1", .min = 1, .max = 1e6, .help = "steps in each round"},
    {"local_lr", SSPFW_NUMBER, .min = 0, .max = SSPFW_UNLIMITED,
     .help = "the rate of those steps; by default the optimizer's"},
    {0},
};

struct server_half {
    sspfw_vector *sum;
};

static int32_t create(void *self, const sspfw_host *host, sspfw_server *server) {
    (void)host;
    ((struct server_half *)self)->sum = server->new_sum(server);
    return SSPFW_OK;
}

static void turn(void *self, sspfw_server *server, uint32_t worker) {
    (void)worker;
    sspfw_round(server, ((struct server_half *)self)->sum);
}

struct worker_half {
    double rate;
};

static int32_t create_worker(void *self, const sspfw_host *host, sspfw_local *local) {
    ((struct worker_half *)self)->rate = sspfw_number_or(host, "local_lr", local->base_rate);
    local->steps_per_push = (uint32_t)sspfw_integer(host, "local_steps");
    return SSPFW_OK;
}

static void step(void *self, sspfw_local *local) {
    const struct worker_half *half = self;
    local->accumulate(local);
    if (local->steps < local->steps_per_push) /* the last step's result would never be read */
        local->descend(local, local->gradient, half->rate * local->rate_factor);
}

static const sspfw_policy policy = {
    .help = "synchronous averaging: rounds in which the server steps on the mean of all workers' pushes",
    .options = options,
    .size = sizeof(struct server_half),
    .worker_size = sizeof(struct worker_half),
    .flags = SSPFW_POLICY_SPARSE,
    .create = create,
    .push = sspfw_accept,
    .turn = turn,
    .create_worker = create_worker,
    .step = step,
    .pack = sspfw_pack_total,
};
SSPFW_POLICY(policy);
