/* What the direct and the Winograd convolution share. Weights are [tap y][tap x][in][out] in memory, where
 * `in` counts the input channels of one group. */
#pragma once

#include "core/graph/operators/operators.h"

/* The operands of a convolution. */
enum {
    INPUT,
    WEIGHT,
    BIAS
};

/* In memory it is [height][width][channels], or if it is planar, [channels][height][width]. */
struct image {
    int64_t channels, height, width;
    bool planar;
};

struct filter {
    struct image in, out;
    int64_t kernel, stride, padding, groups;
    int64_t images; /* in a row of the batch; a dense layer has one, of one pixel, for each position */
    struct value *operands[3];
};

static inline int64_t image_floats(struct image image) {
    return image.channels * image.height * image.width;
}

/* Each appends an operation whose output has that shape. */
struct value *direct_append(struct graph *graph, const struct filter *filter, sspfw_node shape);
struct value *winograd_append(struct graph *graph, const struct filter *filter, sspfw_node shape);

bool winograd_applies(const struct filter *filter);

/* Writes the weights as [tap][out][in]. */
void filter_transpose(const struct call *call, float *transposed, int64_t taps, int64_t inputs,
                      int64_t outputs);

/* Adds the part of `count` pixels to the gradient of the bias, if any. If `first` is 0, it overwrites. */
void filter_bias_gradient(const struct call *call, int64_t first, int64_t count, int64_t outputs);
