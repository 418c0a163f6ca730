/* The other rule that goes by the name SSP: nobody waits, and a push that is too stale is thrown away. */
#include <sspfw/policy.h>

static const sspfw_option options[] = {
    {"staleness", SSPFW_INT, .fallback = "50", .min = 0, .max = 1e15,
     .help = "the highest staleness that is accepted, in versions"},
    {0},
};

static int32_t create(void *self, const sspfw_host *host, sspfw_server *server) {
    (void)self;
    server->bound = sspfw_integer(host, "staleness");
    return SSPFW_OK;
}

static int32_t handle_push(void *self, sspfw_server *server, const sspfw_push *push) {
    (void)self;
    if (push->staleness > (uint64_t)server->bound)
        return SSPFW_REJECTED;
    server->optimize(server, push->vector, 1);
    return SSPFW_ACCEPTED;
}

static const sspfw_policy policy = {
    .help = "bounded staleness without waiting: rejects gradients that are too old",
    .flags = SSPFW_POLICY_SPARSE,
    .options = options,
    .create = create,
    .push = handle_push,
};
SSPFW_POLICY(policy);
