/* A multilayer perceptron, with the tensor names of nn.Sequential(Linear, activation, Linear, ...). */
#include "plugins/models/layers.h"
#include "plugins/models/options.h"

static sspfw_node *linear(const sspfw_host *host, sspfw_graph *g, const sspfw_value *config, uint64_t index,
                          sspfw_node *x, int64_t out) {
    struct layer layer = {.config = config};
    begin_layer(host, g, &layer, "", index, "linear");
    return list_layer(g, "linear", sspfw_linear(g, layer.name, x, out));
}

static sspfw_node *build(const sspfw_host *host, sspfw_graph *g) {
    const sspfw_value *hidden = sspfw_get(host, "hidden"), *function = sspfw_get(host, "activation");
    sspfw_node *x = sspfw_flatten(g, begin_model(host, g));
    for (uint64_t i = 0; i < hidden->count; i++) {
        x = linear(host, g, hidden->items[i], 2 * i, x, hidden->items[i]->integer);
        x = list_layer(g, function->text, sspfw_apply(g, (uint32_t)function->integer, x));
    }
    return linear(host, g, hidden, 2 * hidden->count, x, (int64_t)g->setup->outputs);
}

/* The choices of `activation` are in the order of SSPFW_RELU and the others. */
static const sspfw_option options[] = {
    {"hidden", SSPFW_INT, .flags = SSPFW_LIST, .fallback = "[128]", .min = 1, .max = MAX_UNITS,
     .help = "the width of each hidden layer"},
    {"activation", SSPFW_CHOICE, .fallback = "relu", .choices = "relu|tanh|sigmoid",
     .help = "the function after each hidden layer"},
    LOSS_OPTION,
    SIZE_OPTIONS,
    SSPFW_KERNELS_OPTION,
    {0},
};

static const sspfw_model table = {.help = "a multilayer perceptron", .options = options, .build = build};
SSPFW_MODEL(table);
