/* The rule that Adam and AdamW share. They differ only in where the weight decay goes. */
#pragma once

#include "options.h"

#include <math.h>

#define BETAS                                                                                                \
    {                                                                                                        \
        "betas", SSPFW_NUMBER, SSPFW_PAIR | SSPFW_BELOW_MAX, "[0.9, 0.999]",                                 \
            .min = 0, .max = 1, .help = "the decay of the gradient's running mean, and of its square's"      \
    }

struct moments {
    double beta1, beta2;
    float eps;
    float l2_decay;         /* Adam's weight decay, which is added to the gradient */
    double decoupled_decay; /* AdamW's weight decay, which is applied to the weights */
};

static int32_t moments_create(struct moments *moments, const sspfw_host *host, sspfw_optimizer_setup *setup) {
    const sspfw_value *betas = sspfw_get(host, "betas");
    moments->beta1 = betas->items[0]->number;
    moments->beta2 = betas->items[1]->number;
    moments->eps = (float)sspfw_number(host, "eps");
    setup->slots = 2;
    setup->skips_zeros = sspfw_integer(host, "lazy") != 0;
    return SSPFW_OK;
}

SSPFW_VECTORIZED static void moments_update(const void *self, const sspfw_update *update) {
    const struct moments moments = *(const struct moments *)self;
    const float rate = (float)(update->rate / (1 - pow(moments.beta1, (double)update->step)));
    const float bias_correction = (float)(1 / sqrt(1 - pow(moments.beta2, (double)update->step)));
    const float decay_factor = (float)(1 - update->rate * moments.decoupled_decay);
    const float mean_rate = (float)(1 - moments.beta1), square_rate = (float)(1 - moments.beta2);
    const float *restrict gradient = update->gradient;
    float *restrict weights = update->weights;
    float *restrict mean = update->slots[0];
    float *restrict square = update->slots[1];
    for (uint64_t i = 0; i < update->count; i++) {
        const float g = gradient[i] + moments.l2_decay * weights[i];
        mean[i] += mean_rate * (g - mean[i]);
        square[i] = (float)moments.beta2 * square[i] + square_rate * g * g;
        weights[i] =
            decay_factor * weights[i] - rate * (mean[i] / (sqrtf(square[i]) * bias_correction + moments.eps));
    }
}
