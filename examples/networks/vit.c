/* A vision transformer (Dosovitskiy et al. 2021), which averages its patches in place of a class token. */
#include <sspfw/graph.h>

enum {
    PATCH = 7, /* pixels on a side */
    LAYERS = 4,
    HEADS = 4,
    WIDTH = 64
};

static sspfw_node *block(sspfw_graph *g, sspfw_node *x) {
    x = sspfw_add(g, x, sspfw_attention(g, "attention", sspfw_layer_norm(g, "norm1", x), HEADS));
    sspfw_node *h = sspfw_linear(g, "up", sspfw_layer_norm(g, "norm2", x), 2 * (int64_t)WIDTH);
    return sspfw_add(g, x, sspfw_linear(g, "down", sspfw_gelu(g, h), WIDTH));
}

static sspfw_node *build(const sspfw_host *host, sspfw_graph *g) {
    (void)host;
    sspfw_node *x = sspfw_conv2d(g, "patches", sspfw_features(g), WIDTH, PATCH, .stride = PATCH);
    x = sspfw_transpose(g, sspfw_reshape(g, x, {WIDTH, -1}), 0, 1); /* [patches, WIDTH] */
    x = sspfw_add(g, x, sspfw_parameter(g, "positions", {x->shape[0], WIDTH}, .init_normal = 0.02));
    for (int layer = 0; layer < LAYERS; layer++) {
        sspfw_scope(g, "blocks.%d.", layer);
        x = block(g, x);
    }
    sspfw_end_scope(g);
    return sspfw_linear(g, "head", sspfw_mean(g, sspfw_layer_norm(g, "norm", x), 0), g->outputs);
}

static const sspfw_model table = {.help = "a small vision transformer", .build = build};
SSPFW_MODEL(table);
