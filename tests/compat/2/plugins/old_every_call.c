/* A graph that uses every macro of graph.h, with and without further fields. It is C and C++ at once. */
#include <sspfw/graph.h>

static void negate(const sspfw_operands *operands) {
    for (uint64_t i = 0; i < operands->count; i++)
        operands->output[i] = -operands->inputs[0][i];
}

static void negate_backward(const sspfw_operands *operands) {
    for (uint64_t i = 0; i < operands->count; i++)
        operands->input_gradients[0][i] = -operands->output_gradient[i];
}

/* From [3] to [4, 3]. */
static sspfw_node *as_image(sspfw_graph *g, sspfw_node *x) {
    x = sspfw_reshape(g, sspfw_linear(g, "widen", x, 2 * 8 * 6), {2, 8, -1});
    x = sspfw_conv2d(g, "conv", sspfw_channels_last(g, x), 4, 3, .padding = 1, .groups = 2);
    x = sspfw_relu(g, sspfw_batch_norm(g, "batch", x));
    x = sspfw_group_norm(g, "group", sspfw_conv2d(g, "mix", x, 4, 1), 2);
    x = sspfw_subtract(g, sspfw_add(g, sspfw_max_pool(g, x, 2), sspfw_avg_pool(g, x, 2, .stride = 2)),
                       sspfw_global_avg_pool(g, x));
    return sspfw_mean(g, sspfw_dropout(g, x, 0.125, .channels = 1), 1);
}

/* From [4, 3] to [3]. */
static sspfw_node *as_sequence(sspfw_graph *g, sspfw_node *x) {
    static const float ids[] = {2, 0, 1, 2};
    x = sspfw_add(g, x, sspfw_embedding(g, "position", sspfw_constant(g, ids, {4}), 3, .count = 3));
    for (int i = 0; i < 2; i++) {
        sspfw_scope(g, "blocks.%d.", i);
        x = sspfw_add(g, x, sspfw_attention(g, "attention", sspfw_layer_norm(g, "norm", x), 1, .causal = 1));
    }
    sspfw_end_scope(g);
    x = sspfw_attend(g, sspfw_concatenate(g, -1, {sspfw_gelu(g, x), sspfw_silu(g, x), sspfw_tanh(g, x)}), 3);
    x = sspfw_lstm(g, "lstm", sspfw_rms_norm(g, "rms", x, .epsilon = 0.01), 2, .bidirectional = 1);
    x = sspfw_gru(g, "gru", x, 3);
    sspfw_node *query = sspfw_parameter(g, "query", {1, x->shape[1]}, .init_normal = 0.5);
    sspfw_node *weights = sspfw_softmax(g, sspfw_matmul(g, query, sspfw_transpose(g, x, 0, 1)), -1);
    return sspfw_flatten(g, sspfw_matmul(g, weights, x));
}

static sspfw_node *build(const sspfw_host *host, sspfw_graph *g) {
    (void)host;
    if (g->data->sparse)
        return sspfw_matmul(g, sspfw_numbers(g),
                            sspfw_embedding(g, "fields", sspfw_categories(g), g->outputs));
    sspfw_node *features = g->data->vocabulary ? sspfw_tokens(g) : sspfw_features(g);
    sspfw_node *x = as_sequence(g, as_image(g, features));
    x = sspfw_add(g, sspfw_log_softmax(g, x, 0), sspfw_log(g, sspfw_sigmoid(g, x)));
    x = sspfw_custom(g, "negate", negate, negate_backward, {sspfw_slice(g, sspfw_exp(g, x), 0, 0, 2)});
    sspfw_node *output = sspfw_linear(g, "head", sspfw_concatenate(g, 0, {x, features}), g->outputs);
    output = sspfw_add(g, output, sspfw_parameter(g, "offset", {0}));
    sspfw_node *miss = sspfw_subtract(g, output, sspfw_targets(g));
    sspfw_node *squares = sspfw_sum(g, sspfw_multiply(g, miss, miss), 0, .keep_axis = 1);
    sspfw_set_loss(g, sspfw_divide(g, squares, sspfw_scalar(g, 2)));
    sspfw_add_metric(g, "distance", sspfw_sqrt(g, squares), SSPFW_LOWER_IS_BETTER);
    return output;
}

static const sspfw_model model = {.help = "every call of a graph", .build = build};
SSPFW_MODEL(model);
