/* A policy that would not work on a cluster: its server half reads a global that its worker half writes. */
#include <sspfw/policy.h>

static const float *latest_gradient;

struct server_half {
    const sspfw_host *host;
};

static int32_t create(void *self, const sspfw_host *host, sspfw_server *server) {
    (void)server;
    ((struct server_half *)self)->host = host;
    return SSPFW_OK;
}

static int32_t apply(void *self, sspfw_server *server, const sspfw_push *push) {
    const sspfw_host *host = ((struct server_half *)self)->host;
    if (!latest_gradient)
        return host->fail(host, "the worker half's global is not here");
    server->optimize(server, &(sspfw_vector){.count = push->vector->count, .values = latest_gradient}, 1);
    return SSPFW_ACCEPTED;
}

static void step(void *self, sspfw_local *local) {
    (void)self;
    latest_gradient = local->gradient;
}

static const sspfw_policy policy = {.help = "ASGD through a global",
                                    .size = sizeof(struct server_half),
                                    .create = create,
                                    .push = apply,
                                    .step = step};
SSPFW_POLICY(policy);
