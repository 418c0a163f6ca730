/* Stochastic gradient descent, as torch.optim.SGD. */
#include "options.h"

#include <stdbool.h>

typedef struct {
    float momentum, decay;
    bool nesterov;
} sgd;

static const sspfw_option options[] = {
    RATE("1e-3"),
    MOMENTUM,
    {"nesterov", SSPFW_BOOL, .fallback = "false", .help = "look ahead along the momentum"},
    WEIGHT_DECAY,
    LAZY,
    {0},
};

static int32_t create(void *self, const sspfw_host *host, sspfw_optimizer_setup *setup) {
    sgd *rule = self;
    *rule = (sgd){.momentum = (float)sspfw_number(host, "momentum"),
                  .decay = (float)sspfw_number(host, "weight_decay"),
                  .nesterov = sspfw_integer(host, "nesterov")};
    if (rule->nesterov && rule->momentum == 0)
        return host->fail_at(host, sspfw_get(host, "nesterov"), "`nesterov` needs a `momentum` above 0");
    setup->slots = rule->momentum > 0;
    setup->skips_zeros = sspfw_integer(host, "lazy") || (rule->momentum == 0 && rule->decay == 0);
    return SSPFW_OK;
}

SSPFW_VECTORIZED static void update(const void *self, const sspfw_update *work) {
    const sgd rule = *(const sgd *)self;
    const float rate = (float)work->rate;
    const float *restrict gradient = work->gradient;
    float *restrict weights = work->weights;
    float *restrict velocity = work->slots[0];
    if (rule.momentum == 0) {
        for (uint64_t i = 0; i < work->count; i++)
            weights[i] -= rate * (gradient[i] + rule.decay * weights[i]);
        return;
    }
    for (uint64_t i = 0; i < work->count; i++) {
        const float g = gradient[i] + rule.decay * weights[i];
        velocity[i] = rule.momentum * velocity[i] + g;
        weights[i] -= rate * (rule.nesterov ? g + rule.momentum * velocity[i] : velocity[i]);
    }
}

static const sspfw_optimizer optimizer = {
    .help = "stochastic gradient descent, with momentum if wanted",
    .options = options,
    .size = sizeof(sgd),
    .create = create,
    .update = update,
};
SSPFW_OPTIMIZER(optimizer);
