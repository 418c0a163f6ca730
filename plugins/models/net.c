/* A network from a list of layers, with the behaviour and the tensor names of PyTorch's nn.Sequential. */
#include "plugins/models/layers.h"
#include "plugins/models/options.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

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
    {COUNT("groups", MAX_UNITS), .fallback = "1",
     .help = "split the channels into this many groups, each with its own filters"},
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

static const sspfw_option group_norm_options[] = {{COUNT("groups", MAX_UNITS), .flags = SSPFW_REQUIRED,
                                                   .help = "the groups into which the channels are split"},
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
    LAYER_LAYER_NORM,
    LAYER_GROUP_NORM,
    LAYER_GELU,
    LAYER_SILU,
    LAYER_SKIP,
    LAYER_TYPES
};

static const sspfw_option layer_types[LAYER_TYPES + 1];

static const sspfw_option skip_options[] = {
    {"layers", SSPFW_VARIANT, .flags = SSPFW_LIST | SSPFW_REQUIRED, .fields = layer_types,
     .help = "the layers that it goes around, which must keep the shape"},
    {0}};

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
    [LAYER_BATCH_NORM] = LAYER("batch_norm", no_options, "normalizes each channel or feature over the batch"),
    [LAYER_LAYER_NORM] = LAYER("layer_norm", no_options, "normalizes each row over all its values"),
    [LAYER_GROUP_NORM] =
        LAYER("group_norm", group_norm_options, "normalizes each row over groups of channels"),
    [LAYER_GELU] = LAYER("gelu", no_options, "x times the normal distribution function of x"),
    [LAYER_SILU] = LAYER("silu", no_options, "x times the sigmoid of x"),
    [LAYER_SKIP] = LAYER("skip", skip_options, "adds its input to the output of some layers")};

/* ---- From the layers to a graph ---- */

/* One layer in the making. */
struct builder {
    const sspfw_host *host;
    sspfw_graph *g;
    struct layer layer;
};

static const sspfw_value *option(const struct builder *builder, const char *name) {
    return builder->host->get(builder->host, builder->layer.config, name);
}

/* 0 if the option is unset. */
static int64_t integer(const struct builder *builder, const char *name) {
    return option(builder, name)->integer;
}

#define REFUSE(builder, format, ...)                                                                         \
    (builder)->host->fail_at((builder)->host, (builder)->g->where, "%s " format, (builder)->g->title,        \
                             __VA_ARGS__)

static int64_t size_of(const sspfw_node *x) {
    return x->rank == 3 ? x->shape[0] * x->shape[1] * x->shape[2] : x->shape[0];
}

/* A convolution that keeps the image's size but for its stride, and then a batch norm. */
static sspfw_node *normalized(const struct builder *builder, const char *convolution, const char *norm,
                              sspfw_node *x, int64_t kernel, int64_t stride) {
    sspfw_graph *g = builder->g;
    x = sspfw_conv2d(g, convolution, x, integer(builder, "out"), kernel, .stride = stride,
                     .padding = kernel / 2, .no_bias = 1,
                     .no_winograd = !sspfw_integer(builder->host, "winograd"));
    return sspfw_batch_norm(g, norm, x);
}

static sspfw_node *residual(const struct builder *builder, sspfw_node *x) {
    sspfw_graph *g = builder->g;
    const int64_t stride = integer(builder, "stride"), shortcut_kernel = integer(builder, "shortcut_kernel");
    if (shortcut_kernel % 2 == 0)
        REFUSE(builder,
               "needs an odd `shortcut_kernel`, or its two branches would differ in size; it has %" PRId64,
               shortcut_kernel);
    sspfw_scope(g, "%s.", builder->layer.name);
    sspfw_node *shortcut = x = sspfw_channels_last(g, x);
    if (stride != 1 || integer(builder, "out") != x->shape[0])
        shortcut = normalized(builder, "downsample.0", "downsample.1", x, shortcut_kernel, stride);
    x = sspfw_relu(g, normalized(builder, "conv1", "bn1", x, 3, stride));
    x = normalized(builder, "conv2", "bn2", x, 3, 1);
    sspfw_end_scope(g);
    return sspfw_relu(g, sspfw_add(g, x, shortcut));
}

static sspfw_node *add_layers(const sspfw_host *host, sspfw_graph *g, const sspfw_value *layers,
                              const char *parent, sspfw_node *x);

static const char *describe(const sspfw_node *x, char *text, size_t size) {
    if (x->rank == 3)
        (void)snprintf(text, size, "an image of %" PRId64 " x %" PRId64 " x %" PRId64, x->shape[0],
                       x->shape[1], x->shape[2]);
    else
        (void)snprintf(text, size, "a vector of %" PRId64, x->shape[0]);
    return text;
}
#define DESCRIBE(x) describe(x, (char[96]){0}, 96)

static sspfw_node *skip(const struct builder *builder, sspfw_node *x) {
    sspfw_graph *g = builder->g;
    const char *title = g->title;
    sspfw_node *branch = add_layers(builder->host, g, option(builder, "layers"), builder->layer.name, x);
    g->where = builder->layer.config;
    g->title = title;
    if (branch->rank != x->rank || memcmp(branch->shape, x->shape, x->rank * sizeof *x->shape) != 0)
        REFUSE(builder, "cannot add its input, %s, to what its layers give, %s; they must keep the shape",
               DESCRIBE(x), DESCRIBE(branch));
    return sspfw_add(g, x, branch);
}

static sspfw_node *add_layer(const struct builder *builder, enum layer_type type, sspfw_node *x) {
    sspfw_graph *g = builder->g;
    const char *name = builder->layer.name;
    switch (type) {
    case LAYER_CONV2D:
        return sspfw_conv2d(g, name, x, integer(builder, "out"), integer(builder, "kernel"),
                            .stride = integer(builder, "stride"), .padding = integer(builder, "padding"),
                            .groups = integer(builder, "groups"), .no_bias = !integer(builder, "bias"),
                            .no_winograd = !sspfw_integer(builder->host, "winograd"));
    case LAYER_MAX_POOL:
        return sspfw_max_pool(g, x, integer(builder, "kernel"), .stride = integer(builder, "stride"));
    case LAYER_AVG_POOL:
        return sspfw_avg_pool(g, x, integer(builder, "kernel"), .stride = integer(builder, "stride"));
    case LAYER_GLOBAL_AVG_POOL:
        return sspfw_global_avg_pool(g, x);
    case LAYER_DROPOUT:
    case LAYER_DROPOUT2D:
        return sspfw_dropout(g, x, option(builder, "p")->number, .channels = type == LAYER_DROPOUT2D);
    case LAYER_RESIDUAL:
        return residual(builder, x);
    case LAYER_LINEAR:
        return sspfw_linear(g, name, x,
                            integer(builder, "out") ? integer(builder, "out") : (int64_t)g->setup->outputs,
                            .no_bias = !integer(builder, "bias"));
    case LAYER_RELU:
        return sspfw_relu(g, x);
    case LAYER_TANH:
        return sspfw_tanh(g, x);
    case LAYER_SIGMOID:
        return sspfw_sigmoid(g, x);
    case LAYER_GELU:
        return sspfw_gelu(g, x);
    case LAYER_SILU:
        return sspfw_silu(g, x);
    case LAYER_BATCH_NORM:
        return sspfw_batch_norm(g, name, x);
    case LAYER_LAYER_NORM:
        return sspfw_layer_norm(g, name, x, .axes = x->rank);
    case LAYER_GROUP_NORM:
        return sspfw_group_norm(g, name, x, integer(builder, "groups"));
    case LAYER_SKIP:
        return skip(builder, x);
    default:
        return sspfw_flatten(g, x);
    }
}

static sspfw_node *add_layers(const sspfw_host *host, sspfw_graph *g, const sspfw_value *layers,
                              const char *parent, sspfw_node *x) {
    if (layers->count == 0)
        host->fail_at(host, layers, "`layers` is empty; list at least one, such as `linear`");
    for (uint64_t index = 0; index < layers->count; index++) {
        const sspfw_value *config = layers->items[index];
        const enum layer_type type = (enum layer_type)config->integer;
        struct builder builder = {host, g, {.config = config}};
        begin_layer(host, g, &builder.layer, parent, index, config->text);
        if (type <= LAYER_RESIDUAL && x->rank != 3)
            REFUSE(&builder,
                   "needs an image, but its input is %s; it must come before any `flatten`, with a dataset "
                   "of images",
                   DESCRIBE(x));
        if (type == LAYER_LINEAR && x->rank != 1)
            REFUSE(&builder, "needs a vector, but its input is %s; put a `flatten` before it", DESCRIBE(x));
        x = list_layer(g, config->text, add_layer(&builder, type, x));
    }
    return x;
}

static sspfw_node *build(const sspfw_host *host, sspfw_graph *g) {
    const struct builder builder = {.host = host, .g = g};
    sspfw_node *x = begin_model(host, g);
    if (x->rank != 3)
        x = x->rank == 2 ? sspfw_reshape(g, x, {1, x->shape[0], x->shape[1]}) : sspfw_flatten(g, x);
    x = add_layers(host, g, sspfw_get(host, "layers"), "", x);
    if ((uint64_t)size_of(x) != g->setup->outputs)
        REFUSE(&builder,
               "ends the network with %" PRId64
               " values for each row, but the data and the loss need %" PRIu64
               "; end with a `linear` that has no `out`",
               size_of(x), g->setup->outputs);
    return x;
}

static const sspfw_option options[] = {
    {"layers", SSPFW_VARIANT, .flags = SSPFW_LIST | SSPFW_REQUIRED, .fields = layer_types,
     .help = "the layers, from the input to the output"},
    LOSS_OPTION,
    SIZE_OPTIONS,
    SSPFW_KERNELS_OPTION,
    {"winograd", SSPFW_BOOL, .fallback = "true",
     .help = "do most 3 x 3 convolutions in a quarter of the multiplications, with more rounding error"},
    {0},
};

static const sspfw_model table = {
    .help = "a network from a list of layers: convolutions, pooling, batch norm and more",
    .options = options,
    .build = build};
SSPFW_MODEL(table);
