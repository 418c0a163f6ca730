/* A gradient server with two levels of reduction. Each worker reduces `secondary_batch` gradients, all taken
 * at the weights that it pulled. The server answers at once, and steps whenever `reduce_batch` pushes have
 * come. */
#include <sspfw/policy.h>

enum {
    SUM,
    MEAN
};

static const sspfw_option options[] = {
    {"reduce_batch", SSPFW_INT, .fallback = "4", .min = 1, .max = 1e9, .help = "pushes in each update"},
    {"reduce", SSPFW_CHOICE, .fallback = "sum", .choices = "sum|mean",
     .help = "how both levels combine them"},
    {"secondary_batch", SSPFW_INT, .fallback = "1", .min = 1, .max = 1e6, .help = "gradients in each push"},
    {0},
};

struct server_half {
    int64_t reduce, batch;
    int64_t *queued;
    sspfw_vector *sum;
};

static int32_t create(void *self, const sspfw_host *host, sspfw_server *server) {
    *(struct server_half *)self =
        (struct server_half){.reduce = sspfw_integer(host, "reduce"),
                             .batch = sspfw_integer(host, "reduce_batch"),
                             .queued = host->keep(host, "queued", 1, sizeof(int64_t), 0),
                             .sum = server->new_sum(server)};
    return SSPFW_OK;
}

static void flush(void *self, sspfw_server *server) {
    struct server_half *half = self;
    if (*half->queued == 0)
        return;
    if (half->reduce == MEAN)
        server->scale(half->sum, 1.0F / (float)*half->queued);
    server->optimize(server, half->sum, 1);
    server->clear(half->sum);
    *half->queued = 0;
}

static int32_t enqueue(void *self, sspfw_server *server, const sspfw_push *push) {
    struct server_half *half = self;
    server->add(half->sum, push->vector, 1);
    if (++*half->queued == half->batch)
        flush(half, server);
    return SSPFW_ACCEPTED;
}

struct worker_half {
    int64_t reduce;
};

static int32_t create_worker(void *self, const sspfw_host *host, sspfw_local *local) {
    ((struct worker_half *)self)->reduce = sspfw_integer(host, "reduce");
    local->steps_per_push = (uint32_t)sspfw_integer(host, "secondary_batch");
    return SSPFW_OK;
}

static void step(void *self, sspfw_local *local) {
    (void)self;
    local->accumulate(local);
}

static const float *pack(void *self, sspfw_local *local) {
    const struct worker_half *half = self;
    if (half->reduce == MEAN && local->steps > 1)
        for (uint64_t i = 0; i < local->count; i++)
            local->total[i] /= (float)local->steps;
    return local->total;
}

static const sspfw_policy policy = {
    .help = "a gradient server: queues pushes, and steps on the sum or mean of every few",
    .options = options,
    .size = sizeof(struct server_half),
    .worker_size = sizeof(struct worker_half),
    .flags = SSPFW_POLICY_SPARSE,
    .optimizer = "{plugin: adam, lr: 1e-3}",
    .create = create,
    .push = enqueue,
    .finish = flush,
    .create_worker = create_worker,
    .step = step,
    .pack = pack,
};
SSPFW_POLICY(policy);
