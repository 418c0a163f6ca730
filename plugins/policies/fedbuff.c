/* FedBuff (Nguyen et al. 2022). A fixed number of clients compute at any time, each from the newest weights.
 * The server buffers their changes, discounted by staleness, and steps on the mean of each full buffer. */
#include "federated.h"

static const sspfw_option options[] = {
    {"concurrency", SSPFW_INT, CLIENT_COUNT, .help = "clients that compute at once; all by default"},
    {"buffer", SSPFW_INT, .fallback = "10", .min = 1, .max = 1e9, .help = "pushes in each update"},
    LOCAL_WORK_OPTIONS,
    MU_OPTION,
    OUTER_OPTION,
    {0},
};

static const char *const metrics[] = {"drift", NULL};

struct fedbuff {
    struct cohort cohort;
    uint64_t capacity, *buffered;
    sspfw_vector *sum;
};

static int32_t create(void *self, const sspfw_host *host, sspfw_server *server) {
    *(struct fedbuff *)self =
        (struct fedbuff){.cohort = cohort_read(host, concurrency_option(host, server->workers)),
                         .capacity = (uint64_t)sspfw_integer(host, "buffer"),
                         .buffered = host->keep(host, "buffered", 1, sizeof(uint64_t), 0),
                         .sum = server->new_sum(server)};
    return server->use_optimizer(server, sspfw_get(host, "outer"));
}

static void choose(void *self, sspfw_server *server) {
    cohort_fill(&((struct fedbuff *)self)->cohort, server);
}

static void apply_buffer(void *self, sspfw_server *server) {
    const struct fedbuff *fedbuff = self;
    if (*fedbuff->buffered == 0)
        return;
    server->scale(fedbuff->sum, 1.0F / (float)*fedbuff->buffered);
    server->optimize(server, fedbuff->sum, 1);
    server->clear(fedbuff->sum);
    *fedbuff->buffered = 0;
}

static int32_t push(void *self, sspfw_server *server, const sspfw_push *push) {
    const struct fedbuff *fedbuff = self;
    server->add(fedbuff->sum, push->vector, (float)(1 / sqrt(1 + (double)push->staleness)));
    if (++*fedbuff->buffered == fedbuff->capacity)
        apply_buffer(self, server);
    return SSPFW_ACCEPTED;
}

static const sspfw_policy policy = {
    .help = "asynchronous federated learning, with an update for each full buffer of pushes",
    .options = options,
    .metrics = metrics,
    .size = sizeof(struct fedbuff),
    .worker_size = sizeof(struct client),
    .flags = SSPFW_POLICY_LOCAL_OPTIMIZER,
    .max_active = concurrency_option,
    .create = create,
    .choose = choose,
    .push = push,
    .finish = apply_buffer,
    .create_worker = client_create_with_mu,
    .begin = client_begin,
    .step = client_step,
    .pack = client_pack_change,
};
SSPFW_POLICY(policy);
