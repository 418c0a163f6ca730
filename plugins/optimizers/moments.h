/* The rule that Adam and AdamW share. They differ only in where the weight decay goes. */
#ifndef PLUGINS_OPTIMIZERS_MOMENTS_H
#define PLUGINS_OPTIMIZERS_MOMENTS_H

#include "options.h"

#include <math.h>

#define BETAS                                                                                                \
    {                                                                                                        \
        "betas", SSPFW_NUMBER, SSPFW_PAIR | SSPFW_BELOW_MAX, "[0.9, 0.999]",                                 \
            .min = 0, .max = 1, .help = "the decay of the gradient's running mean, and of its square's"      \
    }

typedef struct {
    double beta1, beta2;
    float eps;
    float penalty; /* decay that joins the gradient */
    double shrink; /* decay applied to the weights themselves */
} moments;

static int32_t moments_create(moments *rule, const sspfw_host *host, sspfw_optimizer_setup *setup) {
    const sspfw_value *betas = sspfw_get(host, "betas");
    rule->beta1 = betas->items[0]->number;
    rule->beta2 = betas->items[1]->number;
    rule->eps = (float)sspfw_number(host, "eps");
    setup->slots = 2;
    setup->skips_zeros = sspfw_integer(host, "lazy") != 0;
    return SSPFW_OK;
}

SSPFW_VECTORIZED static void moments_update(const void *self, const sspfw_update *work) {
    const moments rule = *(const moments *)self;
    const float rate = (float)(work->rate / (1 - pow(rule.beta1, (double)work->step)));
    const float unbias = (float)(1 / sqrt(1 - pow(rule.beta2, (double)work->step)));
    const float kept = (float)(1 - work->rate * rule.shrink);
    const float new_mean = (float)(1 - rule.beta1), new_square = (float)(1 - rule.beta2);
    const float *restrict gradient = work->gradient;
    float *restrict weights = work->weights;
    float *restrict mean = work->slots[0];
    float *restrict square = work->slots[1];
    for (uint64_t i = 0; i < work->count; i++) {
        const float g = gradient[i] + rule.penalty * weights[i];
        mean[i] += new_mean * (g - mean[i]);
        square[i] = (float)rule.beta2 * square[i] + new_square * g * g;
        weights[i] = kept * weights[i] - rate * (mean[i] / (sqrtf(square[i]) * unbias + rule.eps));
    }
}

#endif
