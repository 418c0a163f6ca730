/* RMSprop, as torch.optim.RMSprop. */
#include "options.h"

#include <math.h>

struct rmsprop {
    float alpha, one_minus_alpha, eps, momentum, decay;
};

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
    struct rmsprop *rmsprop = self;
    *rmsprop = (struct rmsprop){.alpha = (float)sspfw_number(host, "alpha"),
                                .one_minus_alpha = (float)(1 - sspfw_number(host, "alpha")),
                                .eps = (float)sspfw_number(host, "eps"),
                                .momentum = (float)sspfw_number(host, "momentum"),
                                .decay = (float)sspfw_number(host, "weight_decay")};
    setup->slots = rmsprop->momentum > 0 ? 2 : 1;
    setup->skips_zeros = sspfw_integer(host, "lazy") != 0;
    return SSPFW_OK;
}

SSPFW_VECTORIZED static void update_weights(const void *self, const sspfw_update *update) {
    const struct rmsprop rmsprop = *(const struct rmsprop *)self;
    const float rate = (float)update->rate;
    const float *restrict gradient = update->gradient;
    float *restrict weights = update->weights;
    float *restrict square = update->slots[0];
    float *restrict velocity = update->slots[1];
    for (uint64_t i = 0; i < update->count; i++) {
        const float g = gradient[i] + rmsprop.decay * weights[i];
        square[i] = rmsprop.alpha * square[i] + rmsprop.one_minus_alpha * g * g;
        float change = g / (sqrtf(square[i]) + rmsprop.eps);
        if (velocity)
            change = velocity[i] = rmsprop.momentum * velocity[i] + change;
        weights[i] -= rate * change;
    }
}

static const sspfw_optimizer optimizer = {
    .help = "RMSprop: divides the gradient by its running RMS",
    .options = options,
    .size = sizeof(struct rmsprop),
    .create = create,
    .update = update_weights,
};
SSPFW_OPTIMIZER(optimizer);
