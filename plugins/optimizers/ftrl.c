/* FTRL-Proximal (McMahan et al. 2013): AdaGrad's rates, with an L1 penalty that makes weights exactly zero.
 *
 * Each weight w has the paper's z and n, and a rate eta = rate / (beta + sqrt(n)). An update adds
 * g - sigma * w to z, where sigma = 1 / eta - 1 / (eta at the weight's previous update). The previous rate is
 * not stored. If it may have differed, z is first restated as the value that gives w at the present rate,
 * which adds the same amount as the change of rate adds through sigma.
 */
#include "options.h"

#include <math.h>
#include <stdbool.h>

/* A lower rate counts as 0, since dividing by it could overflow. */
#define MIN_RATE 1e-20F

struct ftrl {
    float lr, beta, l1, l2;
    bool as_revision_1; /* for replays of release 0.1.0, which took every earlier rate for the present one */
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
    *(struct ftrl *)self = (struct ftrl){.lr = (float)sspfw_number(host, "lr"),
                                         .beta = (float)sspfw_number(host, "beta"),
                                         .l1 = (float)sspfw_number(host, "l1"),
                                         .l2 = (float)sspfw_number(host, "l2"),
                                         .as_revision_1 = host->revision < 2};
    setup->slots = 2;
    setup->skips_zeros = 1;
    return SSPFW_OK;
}

/* `curvature` is 1 / eta + l2. */
static float weight_from_z(float z, float curvature, float l1) {
    return fabsf(z) <= l1 ? 0 : (copysignf(l1, z) - z) / curvature;
}

/* The inverse. Every z within l1 of 0 gives a weight of 0, so the nearest to `z` is taken. */
static float z_from_weight(float weight, float curvature, float l1, float z) {
    return weight == 0 ? fminf(fmaxf(z, -l1), l1) : -weight * curvature - copysignf(l1, weight);
}

static void update_weights(const void *self, const sspfw_update *update) {
    const struct ftrl ftrl = *(const struct ftrl *)self;
    const float rate = (float)update->rate;
    float *restrict weights = update->weights;
    float *restrict z = update->slots[0];
    /* The sign bit of n is set once an update has had a rate other than lr. */
    float *restrict n = update->slots[1];
    if (ftrl.as_revision_1 && rate <= 0)
        return;
    for (uint64_t i = 0; i < update->count; i++) {
        if (rate != ftrl.lr && !ftrl.as_revision_1)
            n[i] = -fabsf(n[i]);
        const float g = update->gradient[i];
        if (g == 0)
            continue;
        const float old_root = sqrtf(fabsf(n[i]));
        n[i] += copysignf(g * g, n[i]);
        if (rate < MIN_RATE && !ftrl.as_revision_1) {
            z[i] = z_from_weight(0, 0, ftrl.l1, z[i] + g);
            continue;
        }
        /* The paper starts from zero weights, so z is also restated for any other start. */
        const float root = sqrtf(fabsf(n[i])), old_curvature = (ftrl.beta + old_root) / rate + ftrl.l2;
        const bool is_first = old_root == 0 && weights[i] != 0;
        if (is_first || (signbit(n[i]) && weights[i] != weight_from_z(z[i], old_curvature, ftrl.l1)))
            z[i] = z_from_weight(weights[i], old_curvature, ftrl.l1, z[i]);
        z[i] += g - (root - old_root) / rate * weights[i];
        weights[i] = weight_from_z(z[i], (ftrl.beta + root) / rate + ftrl.l2, ftrl.l1);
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
