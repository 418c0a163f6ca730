/* The sparsity and the kurtosis of weights, in one pass over them. */
#include "core/run/weight_shape.h"

#include <math.h>

static const float negligible = 1e-3F;

/* Sums of the powers of the weights' distances from `origin`. That is one of the weights, so that little is
 * lost in subtracting their mean later. */
struct moments {
    double origin, first, second, third, fourth;
    uint64_t count, near_zero;
};

static struct moments add_weights(struct moments sums, const float *weights, uint64_t count) {
    if (sums.count == 0 && count > 0)
        sums.origin = weights[0];
    for (uint64_t i = 0; i < count; i++) {
        const double distance = (double)weights[i] - sums.origin, square = distance * distance;
        sums.first += distance;
        sums.second += square;
        sums.third += square * distance;
        sums.fourth += square * square;
        sums.near_zero += fabsf(weights[i]) < negligible;
    }
    sums.count += count;
    return sums;
}

struct weight_shape weight_shape_of(const struct layout *layout, const struct parameters *values) {
    struct moments sums = {0};
    for (const struct tensor *tensor = layout->tensors; tensor < layout->tensors + layout->tensor_count;
         tensor++) {
        if (tensor->declared.flags & SSPFW_TENSOR_BUFFER)
            continue;
        struct arena scratch = {0};
        float *elements = values->weights + tensor->offset;
        if (tensor->extent > tensor->count)
            tensor_gather(tensor, values, elements = arena_alloc(&scratch, tensor->count, sizeof(float)));
        sums = add_weights(sums, elements, tensor->count);
        arena_free(&scratch);
    }
    const double count = (double)sums.count, mean = sums.first / count;
    const double variance = sums.second / count - mean * mean;
    const double fourth =
        (sums.fourth - 4 * mean * sums.third + 6 * mean * mean * sums.second) / count - 3 * pow(mean, 4);
    return (struct weight_shape){(double)sums.near_zero / count, fourth / (variance * variance) - 3};
}
