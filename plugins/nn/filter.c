/* Convolutions and dense layers: their shapes, their tensors, and the choice of method. */
#include "plugins/nn/filter.h"

#include <inttypes.h>
#include <math.h>

/* Declares the tensors and adds the step. The caller has set the shape and the view of `weight`. */
static bool add_filter(struct network *net, const char *prefix, struct shape in, struct filter filter,
                       sspfw_tensor weight) {
    const int64_t growth = 2 * filter.padding - filter.kernel;
    const struct shape out = {filter.out, (in.height + growth) / filter.stride + 1,
                              (in.width + growth) / filter.stride + 1, .flat = in.flat};
    const double fan_in = (double)in.channels * (double)(filter.kernel * filter.kernel);
    if (fan_in * (double)filter.out > 1e12)
        return network_refuse(net, "would have over 10^12 weights; make it smaller");
    weight.name = "weight";
    weight.init_uniform = 1 / sqrt(fan_in);
    const sspfw_tensor bias = {
        .name = "bias", .rank = 1, .shape = {(uint64_t)filter.out}, .init_uniform = weight.init_uniform};
    struct filter_tensors tensors = {.weight = network_tensor(net, prefix, weight), .has_bias = filter.bias};
    if (filter.bias)
        tensors.bias = network_tensor(net, prefix, bias);
    if (net->winograd && winograd_applies(in, out, filter))
        return winograd_add(net, out, filter.padding, tensors);
    return direct_add(net, in, out, filter, tensors);
}

bool network_convolution(struct network *net, const char *prefix, struct filter filter) {
    const struct shape shape = net->current.shape;
    if (filter.kernel > MIN(shape.height, shape.width) + 2 * filter.padding)
        return network_refuse(net,
                              "has a kernel of %" PRId64 ", but its input is only %" PRId64 " x %" PRId64
                              "; use a smaller `kernel` or more `padding`",
                              filter.kernel, shape.height, shape.width);
    const uint64_t in = (uint64_t)shape.channels, out = (uint64_t)filter.out, taps = (uint64_t)filter.kernel;
    const sspfw_tensor weight = {.rank = 4,
                                 .shape = {out, in, taps, taps},
                                 .view_rank = 3,
                                 .view_shape = {out, in, taps * taps},
                                 .view_strides = {1, out, in * out}};
    return add_filter(net, prefix, shape, filter, weight);
}

/* After a flatten the inputs still lie pixel by pixel, so the view puts the weights in that order too. */
bool network_dense(struct network *net, const char *prefix, int64_t out, bool bias) {
    const struct shape shape = net->current.shape;
    const uint64_t units = (uint64_t)out, channels = (uint64_t)shape.channels;
    const uint64_t pixels = (uint64_t)(shape.height * shape.width);
    const sspfw_tensor weight = {.rank = 2,
                                 .shape = {units, channels * pixels},
                                 .view_rank = 3,
                                 .view_shape = {units, channels, pixels},
                                 .view_strides = {1, units, channels * units}};
    const struct filter filter = {.out = out, .kernel = 1, .stride = 1, .bias = bias};
    return add_filter(net, prefix, (struct shape){shape_floats(shape), 1, 1, .flat = true}, filter, weight);
}
