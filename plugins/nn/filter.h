/* What the direct and the Winograd convolution share. Weights are [tap y][tap x][in][out] in memory. */
#pragma once

#include "plugins/nn/step.h"

struct filter_tensors {
    uint64_t weight, bias;
    bool has_bias;
};

/* Each appends a step. `in` is the shape in which the step sees its input. */
bool direct_add(struct network *net, struct shape in, struct shape out, struct filter filter,
                struct filter_tensors tensors);
bool winograd_add(struct network *net, struct shape out, int64_t padding, struct filter_tensors tensors);

bool winograd_applies(struct shape in, struct shape out, struct filter filter);

/* Writes the weights as [tap][out][in]. */
void filter_transpose(const struct step_args *args, float *transposed, const struct filter_tensors *tensors,
                      int64_t taps, int64_t inputs, int64_t outputs);

/* Adds the part of `count` pixels to the gradient of the bias, if any. If `first` is 0, it overwrites. */
void filter_bias_gradient(const struct step_args *args, const struct filter_tensors *tensors, int64_t first,
                          int64_t count, int64_t outputs);
