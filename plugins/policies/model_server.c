/* A model server: a strict chain of versions. Each worker trains with an optimizer of its own and pushes its
 * weights. They become the server's only if nobody else's did since it pulled. */
#include <sspfw/policy.h>

#include <string.h>

static const sspfw_option options[] = {
    {"local_steps", SSPFW_INT, .fallback = "1", .min = 1, .max = 1e6, .help = "steps in each push"},
    {0},
};

static int32_t create(void *self, const sspfw_host *host, sspfw_server *server) {
    (void)self, (void)host;
    server->bound = 0;
    return SSPFW_OK;
}

static int32_t replace(void *self, sspfw_server *server, const sspfw_push *push) {
    (void)self;
    if (push->staleness > 0)
        return SSPFW_REJECTED;
    memcpy(server->edit(server), push->vector->values, server->count * sizeof(float));
    return SSPFW_ACCEPTED;
}

static int32_t create_worker(void *self, const sspfw_host *host, sspfw_local *local) {
    (void)self;
    local->steps_per_push = (uint32_t)sspfw_integer(host, "local_steps");
    return SSPFW_OK;
}

static const sspfw_policy policy = {
    .help = "a model server: takes a worker's weights if they grew from the newest version",
    .options = options,
    .flags = SSPFW_POLICY_LOCAL_OPTIMIZER | SSPFW_POLICY_PUSHES_WEIGHTS,
    .create = create,
    .push = replace,
    .create_worker = create_worker,
    .step = sspfw_step_locally,
    .pack = sspfw_pack_weights,
};
SSPFW_POLICY(policy);
