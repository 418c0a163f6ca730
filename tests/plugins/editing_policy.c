/* A policy that uses no optimizer. It halves and shifts every weight that it can reach, and takes its own
 * steps. */
#include <sspfw/policy.h>

static void disturb(float *values, uint64_t count) {
    for (uint64_t i = 0; i < count; i++)
        values[i] = values[i] / 2 + 0.125F;
}

static int32_t create(void *self, const sspfw_host *host, sspfw_server *server) {
    *(float **)self = host->allocate(host, server->count, sizeof(float));
    return SSPFW_OK;
}

static int32_t push(void *self, sspfw_server *server, const sspfw_push *pushed) {
    float *answer = *(float **)self;
    disturb(server->edit(server), server->count);
    sspfw_add_scaled(server->edit(server), pushed->vector->values, -0.0625F, server->count);
    for (uint64_t i = 0; i < server->count; i++)
        answer[i] = server->weights[i] + 0.25F;
    return SSPFW_ACCEPTED;
}

static void turn(void *self, sspfw_server *server, uint32_t worker) {
    if (server->peer(server, worker)->waiting)
        server->answer(server, worker, *(float **)self);
}

static int32_t create_worker(void *self, const sspfw_host *host, sspfw_local *local) {
    (void)self, (void)host;
    local->steps_per_push = 2;
    return SSPFW_OK;
}

static void edit_locally(void *self, sspfw_local *local) {
    (void)self;
    disturb(local->weights, local->count);
}

static const sspfw_policy policy = {.help = "edits all weights, on the server and on the workers",
                                    .size = sizeof(float *),
                                    .create = create,
                                    .push = push,
                                    .turn = turn,
                                    .create_worker = create_worker,
                                    .begin = edit_locally,
                                    .step = edit_locally};
SSPFW_POLICY(policy);
