/* Staleness-aware ASGD (Zhang et al. 2015): each gradient is divided by its staleness. */
#include <sspfw/policy.h>

struct sa_asgd {
    int64_t batch;
    int64_t *queued;
    sspfw_vector *sum;
};

static const sspfw_option options[] = {
    {"reduce_batch", SSPFW_INT, .fallback = "1", .min = 1, .max = 1e9,
     .help = "pushes averaged in each update"},
    {0},
};

static int32_t create(void *self, const sspfw_host *host, sspfw_server *server) {
    *(struct sa_asgd *)self = (struct sa_asgd){.batch = sspfw_integer(host, "reduce_batch"),
                                               .queued = host->keep(host, "queued", 1, sizeof(int64_t), 0),
                                               .sum = server->new_sum(server)};
    return SSPFW_OK;
}

static void flush(void *self, sspfw_server *server) {
    struct sa_asgd *state = self;
    if (*state->queued == 0)
        return;
    server->scale(state->sum, 1.0F / (float)*state->queued);
    server->optimize(server, state->sum, 1);
    server->clear(state->sum);
    *state->queued = 0;
}

static int32_t enqueue(void *self, sspfw_server *server, const sspfw_push *push) {
    struct sa_asgd *state = self;
    server->add(state->sum, push->vector, push->staleness > 1 ? 1.0F / (float)push->staleness : 1.0F);
    if (++*state->queued == state->batch)
        flush(state, server);
    return SSPFW_ACCEPTED;
}

static const sspfw_policy policy = {
    .help = "staleness-aware ASGD: divides each gradient by its staleness",
    .flags = SSPFW_POLICY_SPARSE,
    .options = options,
    .size = sizeof(struct sa_asgd),
    .create = create,
    .push = enqueue,
    .finish = flush,
};
SSPFW_POLICY(policy);
