/* What the two ways to convolve share. Weights are [tap y][tap x][in][out] in memory. */
#ifndef PLUGINS_NN_FILTER_H
#define PLUGINS_NN_FILTER_H

#include "plugins/nn/step.h"

typedef struct {
    uint64_t weight, bias;
    bool has_bias;
} filter_tensors;

/* Each appends a step. `in` is the tip's shape, as the step is to see it. */
bool direct_add(network *net, shape in, shape out, filter spec, filter_tensors tensors);
bool winograd_add(network *net, shape out, int64_t padding, filter_tensors tensors);

bool winograd_suits(shape in, shape out, filter spec);

/* Writes the weights as [tap][out][in]. */
void filter_transpose(const flow *now, float *turned, const filter_tensors *tensors, int64_t taps,
                      int64_t inputs, int64_t outputs);

/* The share of `count` pixels in the gradient of the bias, if there is one. From pixel 0 it overwrites. */
void filter_bias_gradient(const flow *now, const filter_tensors *tensors, int64_t first, int64_t count,
                          int64_t outputs);

#endif
