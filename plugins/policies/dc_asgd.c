/* Delay-compensated ASGD (Zheng et al. 2017). A stale gradient g is moved towards the present weights by a
 * first-order guess, with g * g for the Hessian: g + lambda * g * g * (weights now - weights then). */
#include <sspfw/policy.h>

#include <math.h>
#include <string.h>

struct dc_asgd {
    float lambda, decay;
    float *pulled;      /* [workers, count]: the weights that each worker last got */
    float *mean_square; /* of the gradients; NULL unless adaptive */
    float *corrected;
};

static const sspfw_option options[] = {
    {"lambda", SSPFW_NUMBER, .fallback = "0.04", .min = 0, .max = 1e9,
     .help = "the strength of the correction"},
    {"adaptive", SSPFW_BOOL, .fallback = "false", .help = "divide lambda by each gradient's running RMS"},
    {"decay", SSPFW_NUMBER, SSPFW_BELOW_MAX, "0.95", .min = 0, .max = 1, .help = "of that running mean"},
    {0},
};

static void save_pulled(void *self, sspfw_server *server, uint32_t worker) {
    memcpy(((struct dc_asgd *)self)->pulled + worker * server->count, server->weights,
           server->count * sizeof(float));
}

static int32_t create(void *self, const sspfw_host *host, sspfw_server *server) {
    struct dc_asgd *state = self;
    state->lambda = (float)sspfw_number(host, "lambda");
    state->decay = (float)sspfw_number(host, "decay");
    state->corrected = host->allocate(host, server->count, sizeof(float));
    if (sspfw_integer(host, "adaptive"))
        state->mean_square = host->keep(host, "mean_square", server->count, sizeof(float), SSPFW_PER_WEIGHT);
    state->pulled = host->keep(host, "pulled", server->workers * server->count, sizeof(float),
                               SSPFW_PER_WEIGHT | SSPFW_OF_WORKERS);
    return SSPFW_OK;
}

SSPFW_VECTORIZED static void correct(struct dc_asgd state, const float *restrict gradient,
                                     const float *restrict weights, const float *restrict old_weights,
                                     uint64_t count) {
    for (uint64_t i = 0; i < count; i++) {
        const float square = gradient[i] * gradient[i];
        float strength = state.lambda;
        if (state.mean_square) {
            state.mean_square[i] = state.decay * state.mean_square[i] + (1 - state.decay) * square;
            strength /= sqrtf(state.mean_square[i] + 1e-7F);
        }
        state.corrected[i] = gradient[i] + strength * square * (weights[i] - old_weights[i]);
    }
}

static int32_t compensate(void *self, sspfw_server *server, const sspfw_push *push) {
    const struct dc_asgd *state = self;
    const float *old_weights = state->pulled + push->worker * server->count;
    correct(*state, push->vector->values, server->weights, old_weights, server->count);
    server->optimize(server, &(sspfw_vector){.count = server->count, .values = state->corrected}, 1);
    return SSPFW_ACCEPTED;
}

static void turn(void *self, sspfw_server *server, uint32_t worker) {
    if (server->peer(server, worker)->left)
        return;
    save_pulled(self, server, worker);
    server->answer(server, worker, NULL);
}

static const sspfw_policy policy = {
    .help = "delay-compensated ASGD: corrects a gradient for how far the weights have moved",
    .options = options,
    .size = sizeof(struct dc_asgd),
    .create = create,
    .join = save_pulled,
    .pull = save_pulled,
    .push = compensate,
    .turn = turn,
};
SSPFW_POLICY(policy);
