/* Ringmaster ASGD (Maranjyan et al. 2025), with calculation stops. Each gradient is applied as it arrives. A
 * worker whose gradient has become `threshold` versions stale drops it, and starts from the newest weights.
 */
#include <sspfw/policy.h>

static const sspfw_option options[] = {
    {"threshold", SSPFW_INT, .fallback = "16", .min = 1, .max = 1e9,
     .help = "the staleness at which work is abandoned"},
    {0},
};

static int32_t create(void *self, const sspfw_host *host, sspfw_server *server) {
    (void)self;
    server->bound = sspfw_integer(host, "threshold") - 1;
    return SSPFW_OK;
}

static int32_t apply(void *self, sspfw_server *server, const sspfw_push *push) {
    (void)self;
    server->optimize(server, push->vector, 1);
    return SSPFW_ACCEPTED;
}

static void choose(void *self, sspfw_server *server) {
    (void)self;
    for (const uint32_t *worker = server->active(server); *worker != SSPFW_NOBODY; worker++)
        if (server->version - server->peer(server, *worker)->base_version > (uint64_t)server->bound)
            server->abandon(server, *worker);
    while (server->start(server, server->draw(server), 1))
        continue;
}

static const sspfw_policy table = {
    .help = "asynchronous SGD that abandons stale work",
    .options = options,
    .create = create,
    .push = apply,
    .choose = choose,
};
SSPFW_POLICY(table);
