/* AdaGrad, as torch.optim.Adagrad. */
#include "options.h"

#include <math.h>

struct adagrad {
    float eps, decay;
};

static const sspfw_option options[] = {RATE("0.01"), EPS("1e-10"), WEIGHT_DECAY, LAZY, {0}};

static int32_t create(void *self, const sspfw_host *host, sspfw_optimizer_setup *setup) {
    struct adagrad *adagrad = self;
    *adagrad = (struct adagrad){.eps = (float)sspfw_number(host, "eps"),
                                .decay = (float)sspfw_number(host, "weight_decay")};
    setup->slots = 1;
    setup->skips_zeros = sspfw_integer(host, "lazy") || adagrad->decay == 0;
    return SSPFW_OK;
}

SSPFW_VECTORIZED static void update_weights(const void *self, const sspfw_update *update) {
    const struct adagrad adagrad = *(const struct adagrad *)self;
    const float rate = (float)update->rate;
    const float *restrict gradient = update->gradient;
    float *restrict weights = update->weights;
    float *restrict squares = update->slots[0];
    for (uint64_t i = 0; i < update->count; i++) {
        const float g = gradient[i] + adagrad.decay * weights[i];
        squares[i] += g * g;
        weights[i] -= rate * (g / (sqrtf(squares[i]) + adagrad.eps));
    }
}

static const sspfw_optimizer optimizer = {
    .help = "AdaGrad: each weight's rate falls with the gradients that it has had",
    .options = options,
    .size = sizeof(struct adagrad),
    .create = create,
    .update = update_weights,
};
SSPFW_OPTIMIZER(optimizer);
