/* GPT-2's decoder-only transformer, with nanoGPT's names for its tensors. */
#include <math.h>
#include <sspfw/graph.h>

struct settings {
    int64_t layers, heads, width;
    uint32_t no_bias;
    double dropout;
};

static sspfw_node *norm(sspfw_graph *g, const struct settings *settings, const char *name, sspfw_node *x) {
    return sspfw_layer_norm(g, name, x, .no_bias = settings->no_bias);
}

static sspfw_node *widen(sspfw_graph *g, const struct settings *settings, const char *name, sspfw_node *x,
                         int64_t factor) {
    return sspfw_linear(g, name, x, factor * settings->width, .no_bias = settings->no_bias,
                        .init_normal = 0.02);
}

/* Projects `branch` and adds it to x. Its weights start smaller in a deeper model. */
static sspfw_node *add_branch(sspfw_graph *g, const struct settings *settings, const char *name,
                              sspfw_node *x, sspfw_node *branch) {
    branch = sspfw_linear(g, name, branch, settings->width, .no_bias = settings->no_bias,
                          .init_normal = 0.02 / sqrt(2 * (double)settings->layers));
    return sspfw_add(g, x, sspfw_dropout(g, branch, settings->dropout));
}

static sspfw_node *block(sspfw_graph *g, const struct settings *settings, sspfw_node *x) {
    sspfw_node *h = widen(g, settings, "attn.c_attn", norm(g, settings, "ln_1", x), 3);
    h = sspfw_attend(g, h, settings->heads, .causal = 1, .dropout = settings->dropout);
    x = add_branch(g, settings, "attn.c_proj", x, h);
    h = widen(g, settings, "mlp.c_fc", norm(g, settings, "ln_2", x), 4);
    return add_branch(g, settings, "mlp.c_proj", x, sspfw_gelu(g, h));
}

static sspfw_node *build(const sspfw_host *host, sspfw_graph *g) {
    const struct settings settings = {sspfw_integer(host, "layers"), sspfw_integer(host, "heads"),
                                      sspfw_integer(host, "width"), !sspfw_integer(host, "bias"),
                                      sspfw_number(host, "dropout")};
    if (!g->data->vocabulary || g->data->positions != g->data->features ||
        g->data->outputs != g->data->vocabulary)
        host->fail_at(
            host, NULL,
            "model `gpt` predicts each next token, so it needs a dataset such as `text` or `tokens`");
    if (settings.width % settings.heads != 0)
        host->fail_at(host, sspfw_get(host, "heads"), "`heads` must divide `width`, which is %lld",
                      (long long)settings.width);
    sspfw_node *x =
        sspfw_embedding(g, "transformer.wte", sspfw_tokens(g), settings.width, .init_normal = 0.02);
    sspfw_node *positions =
        sspfw_parameter(g, "transformer.wpe.weight", {x->shape[0], settings.width}, .init_normal = 0.02);
    x = sspfw_dropout(g, sspfw_add(g, x, positions), settings.dropout);
    for (int layer = 0; layer < settings.layers; layer++) {
        sspfw_scope(g, "transformer.h.%d.", layer);
        x = block(g, &settings, x);
    }
    sspfw_end_scope(g);
    /* The head has the embedding's name, and so its weights. */
    return sspfw_linear(g, "transformer.wte", norm(g, &settings, "transformer.ln_f", x), g->outputs,
                        .no_bias = 1);
}

static const sspfw_option options[] = {
    {"layers", SSPFW_INT, .fallback = "4", .min = 1, .max = 1024, .help = "the number of blocks"},
    {"heads", SSPFW_INT, .fallback = "4", .min = 1, .max = 65536,
     .help = "the attention heads in each block"},
    {"width", SSPFW_INT, .fallback = "128", .min = 1, .max = 65536,
     .help = "the floats for each position; a multiple of `heads`"},
    {"bias", SSPFW_BOOL, .fallback = "true", .help = "give the linear layers and the norms a bias"},
    {"dropout", SSPFW_NUMBER, .flags = SSPFW_BELOW_MAX, .fallback = "0", .max = 1,
     .help = "the rate of dropout on the embeddings, the attention weights and each branch"},
    SSPFW_KERNELS_OPTION,
    {0},
};

static const sspfw_model table = {
    .help = "a GPT-2 transformer that predicts each next token", .options = options, .build = build};
SSPFW_MODEL(table);
