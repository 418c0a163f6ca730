/* DeepFM (Guo et al. 2017): a factorization machine and a perceptron on one table of embeddings. */
#include <sspfw/graph.h>

#include "plugins/models/layers.h"
#include "plugins/models/options.h"

static sspfw_node *square(sspfw_graph *g, sspfw_node *x) {
    return sspfw_multiply(g, x, x);
}

/* The tensors are named as in nn.Sequential(Linear, ReLU, Linear, ...), whatever the dropout. */
static sspfw_node *perceptron(const sspfw_host *host, sspfw_graph *g, sspfw_node *x) {
    const sspfw_value *hidden = sspfw_get(host, "hidden");
    for (int layer = 0;; layer++) {
        sspfw_scope(g, "deep.%d", 2 * layer);
        if (layer == (int)hidden->count)
            return sspfw_linear(g, "", x, (int64_t)g->setup->outputs);
        x = sspfw_relu(g, sspfw_linear(g, "", x, hidden->items[layer]->integer));
        x = sspfw_dropout(g, x, sspfw_number(host, "dropout"));
    }
}

static sspfw_node *build(const sspfw_host *host, sspfw_graph *g) {
    if (g->data->categorical_fields == 0)
        host->fail_at(
            host, NULL,
            "model `deepfm` needs columns of categories, from `csv` or `parquet` with `encode: sparse`");
    if (sspfw_text(host, "loss"))
        (void)loss_choose(host, g->setup);
    else if (g->data->task == SSPFW_CLASSIFICATION && g->outputs == 2)
        (void)loss_set(host, g->setup, SSPFW_LOSS_LOGISTIC);
    const int64_t factors = sspfw_integer(host, "factors"), outputs = (int64_t)g->setup->outputs;

    /* A category's row has its factors, and then its weight in each output. */
    sspfw_node *rows =
        sspfw_embedding(g, "table", sspfw_categories(g), factors + outputs, .sparse = 1, .init_normal = 0.01);
    sspfw_node *vectors = sspfw_slice(g, rows, 1, 0, factors), *flat = sspfw_flatten(g, vectors);
    sspfw_node *sum = sspfw_sum(g, sspfw_slice(g, rows, 1, factors, outputs), 0);

    /* The sum of the dot products of all pairs is (the square of the sum - the sum of the squares) / 2. Of
     * several classes it counts for the last, since a term that all logits share would cancel. */
    sspfw_node *pairs = sspfw_subtract(g, sspfw_sum(g, square(g, sspfw_sum(g, vectors, 0)), 0),
                                       sspfw_sum(g, square(g, flat), 0));
    float *shares = host->allocate(host, (uint64_t)outputs, sizeof(float));
    for (int64_t output = 0; shares && output < outputs; output++)
        shares[output] = g->data->task == SSPFW_REGRESSION || output == outputs - 1 ? 0.5F : 0;
    sum = sspfw_add(g, sum, sspfw_multiply(g, pairs, sspfw_constant(g, shares, {outputs})));

    if (g->data->numeric_fields > 0) {
        sum = sspfw_add(g, sum, sspfw_linear(g, "linear", sspfw_numbers(g), outputs));
        flat = sspfw_concatenate(g, 0, {flat, sspfw_numbers(g)});
    }
    return sspfw_add(g, sum, perceptron(host, g, flat));
}

static const sspfw_option options[] = {
    {"factors", SSPFW_INT, .fallback = "16", .min = 1, .max = 65536,
     .help = "the length of each category's vector"},
    {"hidden", SSPFW_INT, .flags = SSPFW_LIST, .fallback = "[128, 64]", .min = 1, .max = MAX_UNITS,
     .help = "the width of each hidden layer"},
    {"dropout", SSPFW_NUMBER, .flags = SSPFW_BELOW_MAX, .fallback = "0", .max = 1,
     .help = "the rate of dropout after each hidden layer"},
    {"loss", SSPFW_CHOICE, .choices = "mse|cross_entropy|logistic",
     .help = "by default mse for regression, logistic for two classes, and cross_entropy for more"},
    SSPFW_KERNELS_OPTION,
    {0},
};

static const sspfw_model table = {
    .help = "DeepFM: a factorization machine and a perceptron that share their embeddings",
    .options = options,
    .build = build};
SSPFW_MODEL(table);
