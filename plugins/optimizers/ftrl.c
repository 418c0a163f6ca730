/* FTRL-Proximal (McMahan et al. 2013): AdaGrad's rates, with an L1 penalty that makes weights exactly zero.
 */
#include "options.h"

#include <math.h>

typedef struct {
    float beta, l1, l2;
} ftrl;

static const sspfw_option options[] = {
    RATE("0.1"),
    {"beta", SSPFW_NUMBER, .fallback = "0.1", .min = 1e-30, .max = 1e9,
     .help = "damps a weight's first updates"},
    AT_LEAST_ZERO("l1", "0", "a weight is zero while its summed gradient is within this"),
    AT_LEAST_ZERO("l2", "0", "an L2 penalty on the whole run, not on each update"),
    {0},
};

static int32_t create(void *self, const sspfw_host *host, sspfw_optimizer_setup *setup) {
    *(ftrl *)self = (ftrl){.beta = (float)sspfw_number(host, "beta"),
                           .l1 = (float)sspfw_number(host, "l1"),
                           .l2 = (float)sspfw_number(host, "l2")};
    setup->slots = 2;
    setup->skips_zeros = 1;
    return SSPFW_OK;
}

static void update(const void *self, const sspfw_update *work) {
    const ftrl rule = *(const ftrl *)self;
    const float rate = (float)work->rate;
    float *restrict weights = work->weights;
    float *restrict sum = work->slots[0];     /* the paper's z */
    float *restrict squares = work->slots[1]; /* and its n */
    for (uint64_t i = 0; i < work->count && rate > 0; i++) {
        const float g = work->gradient[i];
        if (g == 0)
            continue;
        /* The paper starts from zero weights. Any other start is kept by the sum that would have given it. */
        if (squares[i] == 0 && weights[i] != 0)
            sum[i] = -weights[i] * (rule.beta / rate + rule.l2) - copysignf(rule.l1, weights[i]);
        const float before = sqrtf(squares[i]);
        squares[i] += g * g;
        const float after = sqrtf(squares[i]);
        sum[i] += g - (after - before) / rate * weights[i];
        weights[i] = fabsf(sum[i]) <= rule.l1
                         ? 0
                         : (copysignf(rule.l1, sum[i]) - sum[i]) / ((rule.beta + after) / rate + rule.l2);
    }
}

static const sspfw_optimizer optimizer = {
    .help = "follow the regularized leader, with L1 and L2: gives sparse weights",
    .options = options,
    .size = sizeof(ftrl),
    .create = create,
    .update = update,
};
SSPFW_OPTIMIZER(optimizer);
