/* A model that writes its own backward pass: output = w2 tanh(w1 x + b1) + b2. The reference is
 * <sspfw/model.h>. What the operators of <sspfw/graph.h> can express is shorter as a graph.
 *
 * The host keeps the weights and computes the loss: cross-entropy for classes, where the outputs are logits,
 * and the squared error for regression. After each change, `sspfw plugin check config.yaml` tests `backward`.
 */
#include <sspfw/model.h>

#include <math.h>
#include <string.h>

typedef struct {
    uint64_t inputs, outputs;
    uint64_t weight, bias; /* offsets, the same in pass->weights and in pass->gradient */
} layer;

/* `self`. Each thread has its own, and only a `forward` may leave something in it, for its `backward`. */
typedef struct {
    layer first, second;
    const sspfw_multiplier *multiplier; /* the host's tuned matrix product */
    float *hidden, *hidden_gradient;    /* [rows, first.outputs] */
} network;

/* What the config may set. The host checks it against this table, and fills in the defaults. */
static const sspfw_option options[] = {
    {"hidden", SSPFW_INT, .fallback = "16", .min = 1, .max = 1e6, .help = "units in the hidden layer"},
    {0},
};

static layer add_layer(sspfw_model_setup *setup, const char *weight_name, const char *bias_name,
                       uint64_t inputs, uint64_t outputs) {
    const sspfw_tensor weight = {
        .name = weight_name, .rank = 2, .shape = {outputs, inputs}, .init_uniform = 1 / sqrt((double)inputs)};
    const sspfw_tensor bias = {.name = bias_name, .rank = 1, .shape = {outputs}, .init_uniform = 1};
    layer made = {.inputs = inputs, .outputs = outputs};
    made.weight = setup->add_tensor(setup, &weight);
    made.bias = setup->add_tensor(setup, &bias);
    return made;
}

/* Declares the tensors, and takes scratch memory, which the host frees. */
static int32_t create(void *self, const sspfw_host *host, sspfw_model_setup *setup) {
    network *model = self;
    const uint64_t hidden = (uint64_t)sspfw_integer(host, "hidden");
    model->first = add_layer(setup, "hidden.weight", "hidden.bias", setup->data->features, hidden);
    model->second = add_layer(setup, "head.weight", "head.bias", hidden, setup->outputs);
    model->hidden = host->allocate(host, setup->max_rows * hidden, sizeof(float));
    model->hidden_gradient = host->allocate(host, setup->max_rows * hidden, sizeof(float));
    model->multiplier = setup->new_multiplier(setup);
    return model->multiplier && model->hidden && model->hidden_gradient ? SSPFW_OK : SSPFW_FAILED;
}

static sspfw_matrix matrix(const float *values, uint64_t columns) {
    return (sspfw_matrix){.values = values, .row_step = (int64_t)columns, .column_step = 1};
}

static sspfw_matrix transposed(const float *values, uint64_t columns) {
    return (sspfw_matrix){.values = values, .row_step = 1, .column_step = (int64_t)columns};
}

/* y [rows, outputs] = x weight^T + bias, for x [rows, inputs]. */
static void layer_forward(const sspfw_multiplier *multiplier, layer dense, const sspfw_pass *pass,
                          const float *x, float *y) {
    const sspfw_product product = {.rows = pass->batch->rows,
                                   .depth = dense.inputs,
                                   .columns = dense.outputs,
                                   .a = matrix(x, dense.inputs),
                                   .b = transposed(pass->weights + dense.weight, dense.inputs),
                                   .c = y,
                                   .c_row_step = (int64_t)dense.outputs,
                                   .bias = pass->weights + dense.bias};
    multiplier->multiply(multiplier, &product);
}

/* From the loss's gradient by y, writes that by the weight, by the bias and, unless `by_x` is NULL, by x. */
static void layer_backward(const sspfw_multiplier *multiplier, layer dense, const sspfw_pass *pass,
                           const float *x, const float *by_y, float *by_x) {
    const uint64_t rows = pass->batch->rows;
    float *by_bias = memset(pass->gradient + dense.bias, 0, dense.outputs * sizeof(float));
    for (uint64_t row = 0; row < rows; row++)
        for (uint64_t out = 0; out < dense.outputs; out++)
            by_bias[out] += by_y[row * dense.outputs + out];

    const sspfw_product for_weight = {.rows = dense.outputs,
                                      .depth = rows,
                                      .columns = dense.inputs,
                                      .a = transposed(by_y, dense.outputs),
                                      .b = matrix(x, dense.inputs),
                                      .c = pass->gradient + dense.weight,
                                      .c_row_step = (int64_t)dense.inputs};
    multiplier->multiply(multiplier, &for_weight);

    const sspfw_product for_x = {.rows = rows,
                                 .depth = dense.outputs,
                                 .columns = dense.inputs,
                                 .a = matrix(by_y, dense.outputs),
                                 .b = matrix(pass->weights + dense.weight, dense.inputs),
                                 .c = by_x,
                                 .c_row_step = (int64_t)dense.inputs};
    if (by_x)
        multiplier->multiply(multiplier, &for_x);
}

/* Writes pass->output, in training, evaluation and prediction alike. */
static int32_t forward(void *self, const sspfw_pass *pass) {
    const network *model = self;
    layer_forward(model->multiplier, model->first, pass, pass->batch->x, model->hidden);
    for (uint64_t i = 0; i < pass->batch->rows * model->first.outputs; i++)
        model->hidden[i] = tanhf(model->hidden[i]);
    layer_forward(model->multiplier, model->second, pass, model->hidden, pass->output);
    return SSPFW_OK;
}

/* Writes all of pass->gradient. pass->output_gradient already has the 1 / rows of the mean loss in it. */
static int32_t backward(void *self, const sspfw_pass *pass) {
    const network *model = self;
    layer_backward(model->multiplier, model->second, pass, model->hidden, pass->output_gradient,
                   model->hidden_gradient);
    for (uint64_t i = 0; i < pass->batch->rows * model->first.outputs; i++)
        model->hidden_gradient[i] *= 1 - model->hidden[i] * model->hidden[i];
    layer_backward(model->multiplier, model->first, pass, pass->batch->x, model->hidden_gradient, NULL);
    return SSPFW_OK;
}

static const sspfw_model table = {
    .help = "a network with one hidden layer",
    .options = options,
    .size = sizeof(network),
    .create = create,
    .forward = forward,
    .backward = backward,
};
SSPFW_MODEL(table);
