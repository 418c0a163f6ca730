/* A recurrent model of text: an LSTM reads the tokens, and predicts the next one at each position. */
#include <sspfw/graph.h>

static sspfw_node *build(const sspfw_host *host, sspfw_graph *g) {
    sspfw_node *x = sspfw_embedding(g, "embedding", sspfw_tokens(g), 32);
    x = sspfw_lstm(g, "lstm", x, sspfw_integer(host, "hidden"), .layers = sspfw_integer(host, "layers"));
    return sspfw_linear(g, "head", sspfw_dropout(g, x, 0.1), g->outputs);
}

static const sspfw_option options[] = {
    {"hidden", SSPFW_INT, .fallback = "256", .min = 1, .max = 65536, .help = "units in each layer"},
    {"layers", SSPFW_INT, .fallback = "1", .min = 1, .max = 64, .help = "the number of layers"},
    {0},
};

static const sspfw_model table = {
    .help = "an LSTM that predicts each next token", .options = options, .build = build};
SSPFW_MODEL(table);
