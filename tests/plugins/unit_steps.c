/* ASGD that scales each push to a length of 1, for which it needs all of the vector. */
#include <sspfw/policy.h>

#include <math.h>

static int32_t apply(void *self, sspfw_server *server, const sspfw_push *push) {
    (void)self;
    float squares = 1e-12F;
    for (uint64_t i = 0; i < push->vector->count; i++)
        squares += push->vector->values[i] * push->vector->values[i];
    server->optimize(server, push->vector, 1 / sqrtf(squares));
    return SSPFW_ACCEPTED;
}

static const sspfw_policy policy = {
    .help = "ASGD with steps of one length", .flags = SSPFW_POLICY_WHOLE_VECTORS, .push = apply};
SSPFW_POLICY(policy);
