/* Convolutions and dense layers: their shapes, their tensors, and the choice of method. */
#include "plugins/nn/filter.h"

#include <inttypes.h>
#include <math.h>

void filter_transpose(const flow *now, float *turned, const filter_tensors *tensors, int64_t taps,
                      int64_t inputs, int64_t outputs) {
    for (int64_t at = 0; at < taps * inputs * outputs; at += inputs * outputs)
        now->table->maps->transpose(turned + at, now->pass->weights + tensors->weight + at, inputs, outputs);
}

/* A bias is a weight whose input is always 1. */
void filter_bias_gradient(const flow *now, const filter_tensors *tensors, int64_t first, int64_t count,
                          int64_t outputs) {
    static const float one = 1;
    if (!tensors->has_bias)
        return;
    float *gradient = now->pass->gradient + tensors->bias;
    const product job = {.a = &one,
                         .b = now->output_gradient + first * outputs,
                         .c = gradient,
                         .rows = {ONCE, ONCE, ONCE},
                         .depth = {ONCE, ONCE, {count, .b = outputs}},
                         .columns = outputs,
                         .addend = first > 0 ? gradient : NULL};
    now->table->multiply(now->table, &job);
}

/* `weight` has the shape in files, and the view. */
static bool add(network *net, const char *prefix, shape in, filter spec, sspfw_tensor weight) {
    const int64_t reach = 2 * spec.padding - spec.kernel;
    const shape out = {spec.out, (in.height + reach) / spec.stride + 1, (in.width + reach) / spec.stride + 1,
                       .flat = in.flat};
    const double fan_in = (double)in.channels * (double)(spec.kernel * spec.kernel);
    if (fan_in * (double)spec.out > 1e12)
        return network_refuse(net, "would have over 10^12 weights; make it smaller");
    weight.name = "weight";
    weight.init_uniform = 1 / sqrt(fan_in);
    const sspfw_tensor bias = {
        .name = "bias", .rank = 1, .shape = {(uint64_t)spec.out}, .init_uniform = weight.init_uniform};
    filter_tensors tensors = {.weight = network_tensor(net, prefix, weight), .has_bias = spec.bias};
    if (spec.bias)
        tensors.bias = network_tensor(net, prefix, bias);
    if (net->winograd && winograd_suits(in, out, spec))
        return winograd_add(net, out, spec.padding, tensors);
    return direct_add(net, in, out, spec, tensors);
}

bool network_convolution(network *net, const char *prefix, filter spec) {
    const shape form = net->tip.form;
    if (spec.kernel > (form.height < form.width ? form.height : form.width) + 2 * spec.padding)
        return network_refuse(net,
                              "has a kernel of %" PRId64 ", but its input is only %" PRId64 " x %" PRId64
                              "; use a smaller `kernel` or more `padding`",
                              spec.kernel, form.height, form.width);
    const uint64_t in = (uint64_t)form.channels, out = (uint64_t)spec.out, taps = (uint64_t)spec.kernel;
    const sspfw_tensor weight = {.rank = 4,
                                 .shape = {out, in, taps, taps},
                                 .view_rank = 3,
                                 .view_shape = {out, in, taps * taps},
                                 .view_strides = {1, out, in * out}};
    return add(net, prefix, form, spec, weight);
}

/* After a flatten the inputs still lie pixel by pixel, so the view puts the weights in that order too. */
bool network_dense(network *net, const char *prefix, int64_t out, bool bias) {
    const shape form = net->tip.form;
    const uint64_t units = (uint64_t)out, channels = (uint64_t)form.channels;
    const uint64_t pixels = (uint64_t)(form.height * form.width);
    const sspfw_tensor weight = {.rank = 2,
                                 .shape = {units, channels * pixels},
                                 .view_rank = 3,
                                 .view_shape = {units, channels, pixels},
                                 .view_strides = {1, units, channels * units}};
    const filter spec = {.out = out, .kernel = 1, .stride = 1, .bias = bias};
    return add(net, prefix, (shape){shape_floats(form), 1, 1, .flat = true}, spec, weight);
}
