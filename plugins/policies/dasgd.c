/* The staler a push, the less of it is used, and the more of the previous update is repeated in its place.
 * With r = staleness / (staleness + workers): a step at 1 - r times the rate, plus r times the previous
 * change. */
#include <sspfw/policy.h>

#include <string.h>

struct dasgd {
    float *before; /* the weights before this update */
    float *change; /* what the previous update did to them */
};

static int32_t create(void *self, const sspfw_host *host, sspfw_server *server) {
    *(struct dasgd *)self =
        (struct dasgd){.before = host->allocate(host, server->count, sizeof(float)),
                       .change = host->keep(host, "change", server->count, sizeof(float), SSPFW_PER_WEIGHT)};
    return SSPFW_OK;
}

SSPFW_VECTORIZED static void repeat_change(const struct dasgd *state, float *weights, float share,
                                           uint64_t count) {
    for (uint64_t i = 0; i < count; i++) {
        weights[i] += share * state->change[i];
        state->change[i] = weights[i] - state->before[i];
    }
}

static int32_t blend(void *self, sspfw_server *server, const sspfw_push *push) {
    const struct dasgd *state = self;
    const double share = (double)push->staleness / (double)(push->staleness + server->workers);
    memcpy(state->before, server->weights, server->count * sizeof(float));
    server->optimize(server, push->vector, 1 - share);
    repeat_change(state, server->edit(server), (float)share, server->count);
    return SSPFW_ACCEPTED;
}

static const sspfw_policy policy = {
    .help = "blends a stale gradient with the previous update, the more so the staler it is",
    .size = sizeof(struct dasgd),
    .create = create,
    .push = blend,
};
SSPFW_POLICY(policy);
