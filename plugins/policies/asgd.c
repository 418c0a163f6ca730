/* Asynchronous SGD: every gradient is applied as it arrives, however stale. */
#include <sspfw/policy.h>

static int32_t apply(void *self, sspfw_server *server, const sspfw_push *push) {
    (void)self;
    server->optimize(server, push->vector, 1);
    return SSPFW_ACCEPTED;
}

static const sspfw_policy policy = {
    .help = "asynchronous SGD: applies every gradient as it arrives",
    .flags = SSPFW_POLICY_SPARSE,
    .push = apply,
};
SSPFW_POLICY(policy);
