/* RMSprop, as torch.optim.RMSprop. */
#include "options.h"

#include <math.h>

typedef struct {
    float alpha, fresh, eps, momentum, decay;
} rmsprop;

static const sspfw_option options[] = {
    RATE("0.01"),
    {"alpha", SSPFW_NUMBER, SSPFW_BELOW_MAX, "0.99", .min = 0, .max = 1,
     .help = "the decay of the squared gradient's running mean"},
    EPS("1e-8"),
    MOMENTUM,
    WEIGHT_DECAY,
    LAZY,
    {0},
};

static int32_t create(void *self, const sspfw_host *host, sspfw_optimizer_setup *setup) {
    rmsprop *rule = self;
    *rule = (rmsprop){.alpha = (float)sspfw_number(host, "alpha"),
                      .fresh = (float)(1 - sspfw_number(host, "alpha")),
                      .eps = (float)sspfw_number(host, "eps"),
                      .momentum = (float)sspfw_number(host, "momentum"),
                      .decay = (float)sspfw_number(host, "weight_decay")};
    setup->slots = rule->momentum > 0 ? 2 : 1;
    setup->skips_zeros = sspfw_integer(host, "lazy") != 0;
    return SSPFW_OK;
}

SSPFW_VECTORIZED static void update(const void *self, const sspfw_update *work) {
    const rmsprop rule = *(const rmsprop *)self;
    const float rate = (float)work->rate;
    const float *restrict gradient = work->gradient;
    float *restrict weights = work->weights;
    float *restrict square = work->slots[0];
    float *restrict velocity = work->slots[1];
    for (uint64_t i = 0; i < work->count; i++) {
        const float g = gradient[i] + rule.decay * weights[i];
        square[i] = rule.alpha * square[i] + rule.fresh * g * g;
        float change = g / (sqrtf(square[i]) + rule.eps);
        if (velocity)
            change = velocity[i] = rule.momentum * velocity[i] + change;
        weights[i] -= rate * change;
    }
}

static const sspfw_optimizer optimizer = {
    .help = "RMSprop: divides the gradient by its running RMS",
    .options = options,
    .size = sizeof(rmsprop),
    .create = create,
    .update = update,
};
SSPFW_OPTIMIZER(optimizer);
