/* Stochastic gradient descent, as torch.optim.SGD, which however has no negative momentum. */
#include "options.h"

#include <stdbool.h>

struct sgd {
    float momentum, decay;
    bool nesterov;
};

static const sspfw_option options[] = {
    RATE("1e-3"),
    {"momentum", SSPFW_NUMBER, SSPFW_ABOVE_MIN, "0", .min = -1, .max = SSPFW_UNLIMITED,
     .help = "how much of the previous update carries on; a negative one offsets the momentum of staleness"},
    {"nesterov", SSPFW_BOOL, .fallback = "false", .help = "look ahead along the momentum"},
    WEIGHT_DECAY,
    LAZY,
    {0},
};

static int32_t create(void *self, const sspfw_host *host, sspfw_optimizer_setup *setup) {
    struct sgd *sgd = self;
    *sgd = (struct sgd){.momentum = (float)sspfw_number(host, "momentum"),
                        .decay = (float)sspfw_number(host, "weight_decay"),
                        .nesterov = sspfw_integer(host, "nesterov")};
    if (sgd->nesterov && sgd->momentum <= 0)
        return host->fail_at(host, sspfw_get(host, "nesterov"), "`nesterov` needs a `momentum` above 0");
    setup->slots = sgd->momentum != 0;
    setup->skips_zeros = sspfw_integer(host, "lazy") || (sgd->momentum == 0 && sgd->decay == 0);
    return SSPFW_OK;
}

SSPFW_VECTORIZED static void update_weights(const void *self, const sspfw_update *update) {
    const struct sgd sgd = *(const struct sgd *)self;
    const float rate = (float)update->rate;
    const float *restrict gradient = update->gradient;
    float *restrict weights = update->weights;
    float *restrict velocity = update->slots[0];
    if (sgd.momentum == 0) {
        for (uint64_t i = 0; i < update->count; i++)
            weights[i] -= rate * (gradient[i] + sgd.decay * weights[i]);
        return;
    }
    for (uint64_t i = 0; i < update->count; i++) {
        const float g = gradient[i] + sgd.decay * weights[i];
        velocity[i] = sgd.momentum * velocity[i] + g;
        weights[i] -= rate * (sgd.nesterov ? g + sgd.momentum * velocity[i] : velocity[i]);
    }
}

static const sspfw_optimizer optimizer = {
    .help = "stochastic gradient descent, with momentum if wanted",
    .options = options,
    .size = sizeof(struct sgd),
    .create = create,
    .update = update_weights,
};
SSPFW_OPTIMIZER(optimizer);
