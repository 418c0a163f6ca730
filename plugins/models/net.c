/* A network from a list of layers, with the behaviour and the tensor names of PyTorch's nn.Sequential. */
#include "plugins/nn/network.h"
#include "plugins/nn/options.h"

#include <inttypes.h>
#include <stdio.h>

/* ---- The layers' options ---- */

#define MAX_PIXELS 4096
#define COUNT(key, limit) .name = (key), .type = SSPFW_INT, .min = 1, .max = (limit)
#define OUT_CHANNELS                                                                                         \
    { COUNT("out", MAX_UNITS), .flags = SSPFW_REQUIRED, .help = "the channels of the output" }
#define KERNEL                                                                                               \
    { COUNT("kernel", MAX_PIXELS), .flags = SSPFW_REQUIRED, .help = "the side of the square window" }
#define STRIDE                                                                                               \
    { COUNT("stride", MAX_PIXELS), .fallback = "1", .help = "the pixels from one window to the next" }

static const sspfw_option no_options[] = {{0}};

static const sspfw_option conv2d_options[] = {
    OUT_CHANNELS,
    KERNEL,
    STRIDE,
    {"padding", SSPFW_INT, .fallback = "0", .max = MAX_PIXELS, .help = "the zeros on each side of the image"},
    BIAS_OPTION,
    {0}};

static const sspfw_option linear_options[] = {
    {COUNT("out", MAX_UNITS), .help = "the width of the output; by default what the data and the loss need"},
    BIAS_OPTION,
    {0}};

static const sspfw_option pool_options[] = {
    KERNEL,
    {COUNT("stride", MAX_PIXELS), .help = "the pixels from one window to the next; by default `kernel`"},
    {0}};

static const sspfw_option dropout_options[] = {
    {"p", SSPFW_NUMBER, .flags = SSPFW_BELOW_MAX, .fallback = "0.5", .max = 1,
     .help = "the chance of being dropped"},
    {0},
};

static const sspfw_option residual_options[] = {
    OUT_CHANNELS,
    STRIDE,
    {COUNT("shortcut_kernel", MAX_PIXELS), .fallback = "1",
     .help = "the odd kernel of the shortcut, where the block changes the shape"},
    {0}};

enum layer_type {
    LAYER_CONV2D,
    LAYER_MAX_POOL,
    LAYER_AVG_POOL,
    LAYER_GLOBAL_AVG_POOL,
    LAYER_DROPOUT2D,
    LAYER_RESIDUAL, /* the last that needs an image */
    LAYER_LINEAR,
    LAYER_RELU,
    LAYER_TANH,
    LAYER_SIGMOID,
    LAYER_FLATTEN,
    LAYER_DROPOUT,
    LAYER_BATCH_NORM,
    LAYER_TYPES
};

#define LAYER(key, table, text)                                                                              \
    { .name = (key), .type = SSPFW_SECTION, .fields = (table), .help = (text) }

static const sspfw_option layer_types[LAYER_TYPES + 1] = {
    [LAYER_CONV2D] = LAYER("conv2d", conv2d_options, "a convolution"),
    [LAYER_MAX_POOL] = LAYER("max_pool", pool_options, "the largest value in each window"),
    [LAYER_AVG_POOL] = LAYER("avg_pool", pool_options, "the mean of each window"),
    [LAYER_GLOBAL_AVG_POOL] = LAYER("global_avg_pool", no_options, "the mean of each channel"),
    [LAYER_DROPOUT2D] = LAYER("dropout2d", dropout_options, "zeroes whole channels at random in training"),
    [LAYER_RESIDUAL] = LAYER("residual", residual_options, "the basic block of a ResNet"),
    [LAYER_LINEAR] = LAYER("linear", linear_options, "a dense layer"),
    [LAYER_RELU] = LAYER("relu", no_options, "max(x, 0)"),
    [LAYER_TANH] = LAYER("tanh", no_options, "the hyperbolic tangent"),
    [LAYER_SIGMOID] = LAYER("sigmoid", no_options, "1 / (1 + exp(-x))"),
    [LAYER_FLATTEN] = LAYER("flatten", no_options, "turns an image into a vector"),
    [LAYER_DROPOUT] = LAYER("dropout", dropout_options, "zeroes values at random in training"),
    [LAYER_BATCH_NORM] =
        LAYER("batch_norm", no_options, "normalizes each channel or feature over the batch")};

/* ---- From a layer to steps ---- */

static const sspfw_value *option(const struct network *net, const char *name) {
    return net->host->get(net->host, net->config, name);
}

static int64_t integer(const struct network *net, const char *name) {
    return option(net, name)->integer;
}

static int64_t integer_or(const struct network *net, const char *name, int64_t otherwise) {
    return option(net, name)->type == SSPFW_VALUE_NULL ? otherwise : integer(net, name);
}

/* A convolution that keeps the image's size but for its stride, and then a batch norm. */
static bool add_normalized(struct network *net, const char *convolution, const char *norm,
                           struct filter filter, struct step *addend) {
    char prefix[64];
    filter.padding = filter.kernel / 2;
    (void)snprintf(prefix, sizeof prefix, "%s%s.", net->prefix, convolution);
    if (!network_convolution(net, prefix, filter))
        return false;
    (void)snprintf(prefix, sizeof prefix, "%s%s.", net->prefix, norm);
    return network_batch_norm(net, prefix, addend);
}

static bool add_residual(struct network *net) {
    const int64_t out = integer(net, "out"), stride = integer(net, "stride");
    const struct filter projection = {
        .out = out, .kernel = integer(net, "shortcut_kernel"), .stride = stride};
    const struct filter first = {.out = out, .kernel = 3, .stride = stride},
                        second = {.out = out, .kernel = 3, .stride = 1};
    if (projection.kernel % 2 == 0)
        return network_refuse(net,
                              "needs an odd `shortcut_kernel`, or its two branches would differ in size");
    if (!network_interleave(net))
        return false;
    const struct step_output input = net->current;
    if ((stride != 1 || out != input.shape.channels) &&
        !add_normalized(net, "downsample.0", "downsample.1", projection, NULL))
        return false;
    struct step *shortcut = net->current.step;
    net->current = input;
    return add_normalized(net, "conv1", "bn1", first, NULL) && network_activation(net, RELU) &&
           add_normalized(net, "conv2", "bn2", second, shortcut) && network_activation(net, RELU);
}

static bool add_layer(struct network *net, enum layer_type type) {
    switch (type) {
    case LAYER_CONV2D:
        return network_convolution(net, net->prefix,
                                   (struct filter){integer(net, "out"), integer(net, "kernel"),
                                                   integer(net, "stride"), integer(net, "padding"),
                                                   integer(net, "bias")});
    case LAYER_MAX_POOL:
    case LAYER_AVG_POOL: {
        const int64_t kernel = integer(net, "kernel");
        return network_pool(net, type == LAYER_MAX_POOL, kernel, kernel, integer_or(net, "stride", kernel));
    }
    case LAYER_GLOBAL_AVG_POOL:
        return network_pool(net, false, net->current.shape.height, net->current.shape.width, 1);
    case LAYER_DROPOUT:
    case LAYER_DROPOUT2D:
        return network_dropout(net, option(net, "p")->number, type == LAYER_DROPOUT2D);
    case LAYER_RESIDUAL:
        return add_residual(net);
    case LAYER_LINEAR:
        return network_dense(net, net->prefix, integer_or(net, "out", (int64_t)net->setup->outputs),
                             integer(net, "bias"));
    case LAYER_RELU:
    case LAYER_TANH:
    case LAYER_SIGMOID:
        return network_activation(net, type == LAYER_RELU ? RELU : type == LAYER_TANH ? TANH : SIGMOID);
    case LAYER_BATCH_NORM:
        return network_batch_norm(net, net->prefix, NULL);
    default:
        network_flatten(net);
        return true;
    }
}

static bool check_input(const struct network *net, enum layer_type type) {
    const struct shape shape = net->current.shape;
    if (type <= LAYER_RESIDUAL && shape.flat)
        return network_refuse(net,
                              "needs an image, but its input is a vector of %" PRId64
                              "; it must come before any `flatten`, with a dataset of images",
                              shape_floats(shape));
    if (type == LAYER_LINEAR && !shape.flat)
        return network_refuse(net,
                              "needs a vector, but its input is an image of %" PRId64 " x %" PRId64
                              " x %" PRId64 "; put a `flatten` before it",
                              shape.channels, shape.height, shape.width);
    return true;
}

static int32_t create(void *self, const sspfw_host *host, sspfw_model_setup *setup) {
    struct network *net = self;
    const sspfw_value *layers = sspfw_get(host, "layers");
    if (layers->count == 0)
        return host->fail_at(host, layers, "`layers` is empty; list at least one, such as `linear`");
    if (!network_start(net, host, setup))
        return SSPFW_FAILED;
    net->winograd = sspfw_integer(host, "winograd") && net->kernels.multiply != multiply_reference;
    for (uint64_t index = 0; index < layers->count; index++) {
        const sspfw_value *layer = layers->items[index];
        network_begin_layer(net, layer, index, layer->text);
        if (!check_input(net, (enum layer_type)layer->integer) ||
            !add_layer(net, (enum layer_type)layer->integer))
            return SSPFW_FAILED;
        network_end_layer(net, layer->text);
    }
    return network_finish(net) ? SSPFW_OK : SSPFW_FAILED;
}

static const sspfw_option options[] = {
    {"layers", SSPFW_VARIANT, .flags = SSPFW_LIST | SSPFW_REQUIRED, .fields = layer_types,
     .help = "the layers, from the input to the output"},
    LOSS_OPTION,
    SIZE_OPTIONS,
    KERNELS_OPTION,
    {"winograd", SSPFW_BOOL, .fallback = "true",
     .help = "do most 3 x 3 convolutions in a quarter of the multiplications, with more rounding error"},
    {0},
};

static const sspfw_model table = {
    .help = "a network from a list of layers: convolutions, pooling, batch norm and more",
    .options = options,
    .size = sizeof(struct network),
    .create = create,
    .forward = network_forward,
    .backward = network_backward};
SSPFW_MODEL(table);
