/* The sparsity and the kurtosis of weights, in one pass over them. */
#include "core/run/weight_shape.h"

#include <math.h>

#include "core/base/storage.h"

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

struct weight_shape weight_shape_of(const struct layout *layout, const struct values_reader *reader) {
    struct moments sums = {0};
    struct arena scratch = {0};
    float *elements = arena_alloc(&scratch, min_u64(layout->weights, STREAM_FLOATS), sizeof(float));
    for (const struct tensor *tensor = layout->tensors; tensor < layout->tensors + layout->tensor_count;
         tensor++) {
        for (uint64_t first = 0; !tensor_is_buffer(tensor) && first < tensor->count; first += STREAM_FLOATS) {
            const uint64_t count = min_u64(STREAM_FLOATS, tensor->count - first);
            if (tensor_read(tensor, reader, first, count, elements))
                sums = add_weights(sums, elements, count);
        }
    }
    arena_free(&scratch);
    const double count = (double)sums.count, mean = sums.first / count;
    const double variance = sums.second / count - mean * mean;
    const double fourth =
        (sums.fourth - 4 * mean * sums.third + 6 * mean * mean * sums.second) / count - 3 * pow(mean, 4);
    return (struct weight_shape){(double)sums.near_zero / count, fourth / (variance * variance) - 3};
}
