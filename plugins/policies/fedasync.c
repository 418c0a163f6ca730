/* FedAsync (Xie et al. 2019). A fixed number of clients compute at any time, each from the newest weights.
 * The server mixes in each client's weights as they come, with a share that falls with their staleness. */
#include "federated.h"

static const sspfw_option options[] = {
    {"concurrency", SSPFW_INT, CLIENT_COUNT, .help = "clients that compute at once; all by default"},
    {"alpha", SSPFW_NUMBER, SSPFW_ABOVE_MIN, "0.6", .min = 0, .max = 1,
     .help = "the share of a push that is not stale"},
    {"exponent", SSPFW_NUMBER, .fallback = "0.5", .min = 0, .max = 100,
     .help = "the share is alpha * (1 + staleness) ^ -exponent"},
    LOCAL_WORK_OPTIONS,
    MU_OPTION,
    {0},
};

static const char *const metrics[] = {"drift", NULL};

struct fedasync {
    struct cohort cohort;
    double alpha, exponent;
};

static int32_t create(void *self, const sspfw_host *host, sspfw_server *server) {
    *(struct fedasync *)self = (struct fedasync){cohort_read(host, concurrency_option(host, server->workers)),
                                                 sspfw_number(host, "alpha"), sspfw_number(host, "exponent")};
    return SSPFW_OK;
}

static void choose(void *self, sspfw_server *server) {
    cohort_fill(&((struct fedasync *)self)->cohort, server);
}

SSPFW_VECTORIZED static void mix(float *restrict theta, const float *x, float share, uint64_t count) {
    for (uint64_t i = 0; i < count; i++)
        theta[i] += share * (x[i] - theta[i]);
}

static int32_t push(void *self, sspfw_server *server, const sspfw_push *push) {
    const struct fedasync *fedasync = self;
    const double share = fedasync->alpha * pow(1 + (double)push->staleness, -fedasync->exponent);
    mix(server->edit(server), push->vector->values, (float)share, server->count);
    return SSPFW_ACCEPTED;
}

static const float *pack(void *self, sspfw_local *local) {
    client_pack_change(self, local); /* for the metric */
    return local->weights;
}

static const sspfw_policy policy = {
    .help = "asynchronous federated learning, which mixes in each client's weights at once",
    .options = options,
    .metrics = metrics,
    .size = sizeof(struct fedasync),
    .worker_size = sizeof(struct client),
    .flags = SSPFW_POLICY_LOCAL_OPTIMIZER | SSPFW_POLICY_PUSHES_WEIGHTS,
    .max_active = concurrency_option,
    .create = create,
    .choose = choose,
    .push = push,
    .create_worker = client_create_with_mu,
    .begin = client_begin,
    .step = client_step,
    .pack = pack,
};
SSPFW_POLICY(policy);
