/* Convolutions and dense layers: their shapes, their tensors, and the choice of method. */
#include "core/graph/operators/convolution.h"

#include <math.h>

/* After a flatten the inputs still lie pixel by pixel, so the view puts the weights in that order too. */
static struct value *weight_by_pixels(struct graph *graph, sspfw_tensor tensor, int64_t channels,
                                      int64_t pixels, int64_t out) {
    const uint64_t units = (uint64_t)out, in = (uint64_t)channels;
    return tensor_value(graph, (sspfw_tensor){.name = tensor.name,
                                              .rank = 2,
                                              .shape = {units, in * (uint64_t)pixels},
                                              .init_uniform = tensor.init_uniform,
                                              .init_normal = tensor.init_normal,
                                              .view_rank = 3,
                                              .view_shape = {units, in, (uint64_t)pixels},
                                              .view_strides = {1, units, in * units}});
}

struct value *dense_weight(struct graph *graph, sspfw_tensor tensor, int64_t in, int64_t out) {
    return weight_by_pixels(graph, tensor, in, 1, out);
}

/* As `dense`, for weights that are in the order of x in memory. */
static sspfw_node *multiply_lines(struct graph *graph, const sspfw_node *x, struct value *weight,
                                  struct value *bias, int64_t out) {
    if (graph_failed(graph))
        return graph->failure;
    sspfw_node shape = *x;
    shape.shape[shape.rank - 1] = out;
    const struct filter filter = {.in = {last_size(x), 1, 1, false},
                                  .out = {out, 1, 1, false},
                                  .kernel = 1,
                                  .stride = 1,
                                  .groups = 1,
                                  .images = size_between(x, 0, x->rank - 1),
                                  .operands = {value_of(x), weight, bias}};
    return node_create(graph, direct_append(graph, &filter, shape), shape);
}

sspfw_node *dense(struct graph *graph, sspfw_node *x, struct value *weight, struct value *bias, int64_t out) {
    return multiply_lines(graph, row_major(graph, x), weight, bias, out);
}

sspfw_node *graph_linear(sspfw_graph *public, const char *site, const char *name,
                         const sspfw_linear_args *args) {
    struct graph *graph = graph_of(public);
    sspfw_node *x = args->input;
    if (!begin_layer(graph, site, "linear", name) || !check_input(graph, x) ||
        !check_count(graph, "out", args->out) || !check_scale(graph, "init_normal", args->init_normal))
        return graph->failure;
    if (args->no_bias > 1)
        return graph_refuse(graph,
                            "was given two sizes, %" PRId64 " and %" PRIu32
                            "; give only that of its output, since the other follows from its input",
                            args->out, args->no_bias);
    if (x->rank == 0)
        return graph_refuse(graph, "needs an input of shape [..., in], but has []");
    if (x->rank > 1)
        x = row_major(graph, x);
    const int64_t in = last_size(x), pixels = x->rank == 1 ? node_of(x)->pixels : 1;
    const sspfw_tensor tensor = {.name = tensor_name(graph, "weight"),
                                 .init_uniform = args->init_normal > 0 ? 0 : 1 / sqrt((double)in),
                                 .init_normal = args->init_normal};
    struct value *weight = weight_by_pixels(graph, tensor, in / pixels, pixels, args->out);
    struct value *bias =
        args->no_bias ? NULL : vector_tensor(graph, "bias", args->out, 0, tensor.init_uniform);
    return end_layer(graph, multiply_lines(graph, x, weight, bias, args->out));
}

static bool check_filter(struct graph *graph, const struct filter *filter) {
    const struct image in = filter->in;
    if (!check_count(graph, "out", filter->out.channels) || !check_count(graph, "kernel", filter->kernel) ||
        !check_count(graph, "stride", filter->stride) || !check_count(graph, "groups", filter->groups) ||
        !check_range(graph, "padding", filter->padding, 0, INT32_MAX))
        return false;
    if (filter->kernel > MIN(in.height, in.width) + 2 * filter->padding)
        graph_refuse(graph,
                     "has a kernel of %" PRId64 ", but its input is only %" PRId64 " x %" PRId64
                     "; use a smaller `kernel` or more `padding`",
                     filter->kernel, in.height, in.width);
    else if (in.channels % filter->groups != 0 || filter->out.channels % filter->groups != 0)
        graph_refuse(graph,
                     "has %" PRId64 " groups, which must divide both its %" PRId64
                     " input channels and its %" PRId64 " output channels",
                     filter->groups, in.channels, filter->out.channels);
    return !graph_failed(graph);
}

static void declare_filter(struct graph *graph, struct filter *filter, bool has_bias) {
    const uint64_t in = (uint64_t)(filter->in.channels / filter->groups),
                   out = (uint64_t)filter->out.channels, taps = (uint64_t)filter->kernel;
    const double bound = 1 / sqrt((double)in * (double)(taps * taps));
    filter->operands[WEIGHT] = tensor_value(graph, (sspfw_tensor){.name = tensor_name(graph, "weight"),
                                                                  .rank = 4,
                                                                  .shape = {out, in, taps, taps},
                                                                  .init_uniform = bound,
                                                                  .view_rank = 3,
                                                                  .view_shape = {out, in, taps * taps},
                                                                  .view_strides = {1, out, in * out}});
    filter->operands[BIAS] = has_bias ? vector_tensor(graph, "bias", filter->out.channels, 0, bound) : NULL;
}

sspfw_node *graph_conv2d(sspfw_graph *public, const char *site, const char *name,
                         const sspfw_conv2d_args *args) {
    struct graph *graph = graph_of(public);
    sspfw_node *x = args->input;
    if (!begin_layer(graph, site, "conv2d", name) || !check_rank(graph, x, 3, "[channels, height, width]"))
        return graph->failure;
    struct filter filter = {.in = {x->shape[0], x->shape[1], x->shape[2], false},
                            .out = {.channels = args->out},
                            .kernel = args->kernel,
                            .stride = args->stride ? args->stride : 1,
                            .padding = args->padding,
                            .groups = args->groups ? args->groups : 1,
                            .images = 1};
    if (!check_filter(graph, &filter))
        return graph->failure;
    filter.out.height = (filter.in.height + 2 * filter.padding - filter.kernel) / filter.stride + 1;
    filter.out.width = (filter.in.width + 2 * filter.padding - filter.kernel) / filter.stride + 1;

    /* A planar image is read where it lies, but a gradient cannot be written so. */
    filter.in.planar = is_row_major(x) && node_of(x)->channels != filter.in.channels &&
                       filter.in.channels > 1 && !value_of(x)->varies && filter.groups == 1;
    filter.operands[INPUT] = value_of(filter.in.planar ? x : interleaved(graph, x, filter.in.channels));
    declare_filter(graph, &filter, !args->no_bias);
    const sspfw_node shape = {3, 0, {filter.out.channels, filter.out.height, filter.out.width}};
    if (!check_size(graph, &shape))
        return graph->failure;
    const bool by_winograd =
        !args->no_winograd && graph->kernels.multiply != multiply_reference && winograd_applies(&filter);
    struct value *output =
        by_winograd ? winograd_append(graph, &filter, shape) : direct_append(graph, &filter, shape);
    return end_layer(graph, node_interleaved(graph, output, shape, filter.out.channels));
}
