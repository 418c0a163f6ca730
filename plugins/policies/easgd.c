/* Elastic averaging SGD (Zhang et al. 2015). Each worker trains weights of its own. Every `local_steps` it
 * pushes them, and they and the server's each move `alpha` of the way towards the other. */
#include <sspfw/policy.h>

struct easgd {
    float alpha;
    float *moved; /* the worker's weights, on their way back to it */
};

static const sspfw_option options[] = {
    {"local_steps", SSPFW_INT, .fallback = "10", .min = 1, .max = 1e6, .help = "steps between exchanges"},
    {"alpha", SSPFW_NUMBER, SSPFW_ABOVE_MIN, .min = 0, .max = 1,
     .help = "the strength of the pull; by default 0.9 / workers"},
    {0},
};

static int32_t create(void *self, const sspfw_host *host, sspfw_server *server) {
    *(struct easgd *)self =
        (struct easgd){.alpha = (float)sspfw_number_or(host, "alpha", 0.9 / server->workers),
                       .moved = host->allocate(host, server->count, sizeof(float))};
    return SSPFW_OK;
}

SSPFW_VECTORIZED static void attract(struct easgd state, float *centre, const float *worker_weights,
                                     uint64_t count) {
    for (uint64_t i = 0; i < count; i++) {
        const float pull = state.alpha * (worker_weights[i] - centre[i]);
        centre[i] += pull;
        state.moved[i] = worker_weights[i] - pull;
    }
}

static int32_t exchange(void *self, sspfw_server *server, const sspfw_push *push) {
    attract(*(struct easgd *)self, server->edit(server), push->vector->values, server->count);
    return SSPFW_ACCEPTED;
}

/* After a push with no finite step, the worker keeps its weights as they are. */
static void turn(void *self, sspfw_server *server, uint32_t worker) {
    const sspfw_peer *peer = server->peer(server, worker);
    if (peer->push)
        server->answer(server, worker, ((struct easgd *)self)->moved);
    else if (peer->waiting)
        server->dismiss(server, worker);
}

static int32_t create_worker(void *self, const sspfw_host *host, sspfw_local *local) {
    (void)self;
    local->steps_per_push = (uint32_t)sspfw_integer(host, "local_steps");
    return SSPFW_OK;
}

static const sspfw_policy policy = {
    .help = "elastic averaging: workers keep their own weights, tied to the server's by a spring",
    .options = options,
    .size = sizeof(struct easgd),
    .flags = SSPFW_POLICY_LOCAL_OPTIMIZER | SSPFW_POLICY_PUSHES_WEIGHTS,
    .create = create,
    .push = exchange,
    .turn = turn,
    .create_worker = create_worker,
    .step = sspfw_step_locally,
    .pack = sspfw_pack_weights,
};
SSPFW_POLICY(policy);
