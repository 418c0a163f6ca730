/* Overlapped rounds with local compensation. As in sync_avg, but a worker computes on while a round is under
 * way. When it has the round's weights it pushes its sum of gradients G, and goes on from those weights less
 * `compensation` times G, a guess at what the next round will bring. With no compensation this is OSP. */
#include <sspfw/policy.h>

static const sspfw_option options[] = {
    {"local_steps", SSPFW_INT, .fallback = "16", .min = 1, .max = 1e6, .help = "the most steps in a round"},
    {"local_lr", SSPFW_NUMBER, .min = 0, .max = SSPFW_UNLIMITED,
     .help = "the rate of those steps; by default the optimizer's"},
    {"compensation", SSPFW_NUMBER, .min = 0, .max = SSPFW_UNLIMITED,
     .help = "the rate at which a worker applies its own last push; by default the optimizer's"},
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
    double rate, compensation;
};

static int32_t create_worker(void *self, const sspfw_host *host, sspfw_local *local) {
    *(struct worker_half *)self =
        (struct worker_half){.rate = sspfw_number_or(host, "local_lr", local->base_rate),
                             .compensation = sspfw_number_or(host, "compensation", local->base_rate)};
    local->steps_per_push = (uint32_t)sspfw_integer(host, "local_steps");
    return SSPFW_OK;
}

static void begin(void *self, sspfw_local *local) {
    if (local->total)
        local->descend(local, local->total, ((struct worker_half *)self)->compensation * local->rate_factor);
}

static void step(void *self, sspfw_local *local) {
    local->accumulate(local);
    local->descend(local, local->gradient, ((struct worker_half *)self)->rate * local->rate_factor);
}

static uint32_t ready(const void *self, const sspfw_local *local, uint32_t waiting) {
    (void)self, (void)local;
    return !waiting;
}

static const sspfw_policy policy = {
    .help = "overlapped rounds: workers keep computing while a round is under way",
    .options = options,
    .size = sizeof(struct server_half),
    .worker_size = sizeof(struct worker_half),
    .flags = SSPFW_POLICY_OVERLAP,
    .create = create,
    .push = sspfw_accept,
    .turn = turn,
    .create_worker = create_worker,
    .begin = begin,
    .step = step,
    .pack = sspfw_pack_total,
    .ready = ready,
};
SSPFW_POLICY(policy);
