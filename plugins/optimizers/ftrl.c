/* FTRL-Proximal (McMahan et al. 2013): AdaGrad's rates, with an L1 penalty that makes weights exactly zero.
 */
#include "options.h"

#include <math.h>

struct ftrl {
    float beta, l1, l2;
};

static const sspfw_option options[] = {
    RATE("0.1"),
    {"beta", SSPFW_NUMBER, .fallback = "0.1", .min = 1e-30, .max = 1e9,
     .help = "damps a weight's first updates"},
    AT_LEAST_ZERO("l1", "0", "a weight is zero while its summed gradient is within this"),
    AT_LEAST_ZERO("l2", "0", "an L2 penalty on the whole run, not on each update"),
    {0},
};

static int32_t create(void *self, const sspfw_host *host, sspfw_optimizer_setup *setup) {
    *(struct ftrl *)self = (struct ftrl){.beta = (float)sspfw_number(host, "beta"),
                                         .l1 = (float)sspfw_number(host, "l1"),
                                         .l2 = (float)sspfw_number(host, "l2")};
    setup->slots = 2;
    setup->skips_zeros = 1;
    return SSPFW_OK;
}

static void update_weights(const void *self, const sspfw_update *update) {
    const struct ftrl ftrl = *(const struct ftrl *)self;
    const float rate = (float)update->rate;
    float *restrict weights = update->weights;
    float *restrict sum = update->slots[0];     /* the paper's z */
    float *restrict squares = update->slots[1]; /* and its n */
    for (uint64_t i = 0; i < update->count && rate > 0; i++) {
        const float g = update->gradient[i];
        if (g == 0)
            continue;
        /* The paper starts from zero weights. Any other start is kept by the sum that would have given it. */
        if (squares[i] == 0 && weights[i] != 0)
            sum[i] = -weights[i] * (ftrl.beta / rate + ftrl.l2) - copysignf(ftrl.l1, weights[i]);
        const float before = sqrtf(squares[i]);
        squares[i] += g * g;
        const float after = sqrtf(squares[i]);
        sum[i] += g - (after - before) / rate * weights[i];
        weights[i] = fabsf(sum[i]) <= ftrl.l1
                         ? 0
                         : (copysignf(ftrl.l1, sum[i]) - sum[i]) / ((ftrl.beta + after) / rate + ftrl.l2);
    }
}

static const sspfw_optimizer optimizer = {
    .help = "follow the regularized leader, with L1 and L2: gives sparse weights",
    .options = options,
    .size = sizeof(struct ftrl),
    .create = create,
    .update = update_weights,
};
SSPFW_OPTIMIZER(optimizer);
