/* AdaGrad, as torch.optim.Adagrad. */
#include "options.h"

#include <math.h>

typedef struct {
    float eps, decay;
} adagrad;

static const sspfw_option options[] = {RATE("0.01"), EPS("1e-10"), WEIGHT_DECAY, LAZY, {0}};

static int32_t create(void *self, const sspfw_host *host, sspfw_optimizer_setup *setup) {
    adagrad *rule = self;
    *rule = (adagrad){.eps = (float)sspfw_number(host, "eps"),
                      .decay = (float)sspfw_number(host, "weight_decay")};
    setup->slots = 1;
    setup->skips_zeros = sspfw_integer(host, "lazy") || rule->decay == 0;
    return SSPFW_OK;
}

SSPFW_VECTORIZED static void update(const void *self, const sspfw_update *work) {
    const adagrad rule = *(const adagrad *)self;
    const float rate = (float)work->rate;
    const float *restrict gradient = work->gradient;
    float *restrict weights = work->weights;
    float *restrict squares = work->slots[0];
    for (uint64_t i = 0; i < work->count; i++) {
        const float g = gradient[i] + rule.decay * weights[i];
        squares[i] += g * g;
        weights[i] -= rate * (g / (sqrtf(squares[i]) + rule.eps));
    }
}

static const sspfw_optimizer optimizer = {
    .help = "AdaGrad: each weight's rate falls with the gradients that it has had",
    .options = options,
    .size = sizeof(adagrad),
    .create = create,
    .update = update,
};
SSPFW_OPTIMIZER(optimizer);
