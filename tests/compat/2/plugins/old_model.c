/* A network with one hidden layer. `build` describes the forward pass, and the host derives the backward
 * pass. The layers and operators are in <sspfw/graph.h>. Their shapes leave out the batch. */
#include <sspfw/graph.h>

/* Returns logits for classes, or the predictions of a regression. The host computes the loss. */
static sspfw_node *build(const sspfw_host *host, sspfw_graph *g) {
    sspfw_node *x = sspfw_flatten(g, sspfw_features(g));
    x = sspfw_tanh(g, sspfw_linear(g, "hidden", x, sspfw_integer(host, "hidden")));
    return sspfw_linear(g, "head", x, g->outputs);
}

/* What the config may set. The host checks it against this table, and fills in the defaults. */
static const sspfw_option options[] = {
    {"hidden", SSPFW_INT, .fallback = "16", .min = 1, .max = 1e6, .help = "units in the hidden layer"},
    {0},
};

static const sspfw_model table = {
    .help = "a network with one hidden layer", .options = options, .build = build};
SSPFW_MODEL(table);
