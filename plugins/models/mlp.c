/* A multilayer perceptron, with the tensor names of nn.Sequential(Linear, activation, Linear, ...). */
#include "plugins/nn/network.h"
#include "plugins/nn/options.h"

static bool add_linear(struct network *net, const sspfw_value *config, uint64_t index, int64_t out) {
    network_begin_layer(net, config, index, "linear");
    if (!network_dense(net, net->prefix, out, true))
        return false;
    network_end_layer(net, "linear");
    return true;
}

static int32_t create(void *self, const sspfw_host *host, sspfw_model_setup *setup) {
    struct network *net = self;
    const sspfw_value *hidden = sspfw_get(host, "hidden"), *function = sspfw_get(host, "activation");
    if (!network_start(net, host, setup))
        return SSPFW_FAILED;
    network_flatten(net);
    for (uint64_t i = 0; i < hidden->count; i++) {
        if (!add_linear(net, hidden->items[i], 2 * i, hidden->items[i]->integer) ||
            !network_activation(net, (enum activation)function->integer))
            return SSPFW_FAILED;
        network_end_layer(net, function->text);
    }
    const bool built =
        add_linear(net, hidden, 2 * hidden->count, (int64_t)setup->outputs) && network_finish(net);
    return built ? SSPFW_OK : SSPFW_FAILED;
}

/* The choices of `activation` are in the order of the enum. */
static const sspfw_option options[] = {
    {"hidden", SSPFW_INT, .flags = SSPFW_LIST, .fallback = "[128]", .min = 1, .max = MAX_UNITS,
     .help = "the width of each hidden layer"},
    {"activation", SSPFW_CHOICE, .fallback = "relu", .choices = "relu|tanh|sigmoid",
     .help = "the function after each hidden layer"},
    LOSS_OPTION,
    SIZE_OPTIONS,
    KERNELS_OPTION,
    {0},
};

static const sspfw_model table = {.help = "a multilayer perceptron",
                                  .options = options,
                                  .size = sizeof(struct network),
                                  .create = create,
                                  .forward = network_forward,
                                  .backward = network_backward};
SSPFW_MODEL(table);
