/* A model with one hidden layer: output = w2 tanh(w1 x + b1) + b2. The reference is <sspfw/model.h>.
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
    float *hidden, *hidden_gradient; /* [rows, first.outputs] */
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
    model->first = add_layer(setup, "w1", "b1", setup->data->features, hidden);
    model->second = add_layer(setup, "w2", "b2", hidden, setup->outputs);
    model->hidden = host->allocate(host, setup->max_rows * hidden, sizeof(float));
    model->hidden_gradient = host->allocate(host, setup->max_rows * hidden, sizeof(float));
    return model->hidden && model->hidden_gradient ? SSPFW_OK : SSPFW_FAILED;
}

/* y [rows, outputs] = weight x + bias, for x [rows, inputs]. */
static void layer_forward(layer dense, const sspfw_pass *pass, const float *x, float *y) {
    for (uint64_t row = 0; row < pass->batch->rows; row++)
        for (uint64_t out = 0; out < dense.outputs; out++) {
            const float *weight = pass->weights + dense.weight + out * dense.inputs;
            float sum = pass->weights[dense.bias + out];
            for (uint64_t in = 0; in < dense.inputs; in++)
                sum += weight[in] * x[row * dense.inputs + in];
            y[row * dense.outputs + out] = sum;
        }
}

/* From the loss's gradient by y, writes that by the weight, by the bias and, unless `by_x` is NULL, by x. */
static void layer_backward(layer dense, const sspfw_pass *pass, const float *x, const float *by_y,
                           float *by_x) {
    const float *weight = pass->weights + dense.weight;
    float *by_weight = pass->gradient + dense.weight, *by_bias = pass->gradient + dense.bias;
    memset(by_weight, 0, dense.outputs * dense.inputs * sizeof(float));
    memset(by_bias, 0, dense.outputs * sizeof(float));
    if (by_x)
        memset(by_x, 0, pass->batch->rows * dense.inputs * sizeof(float));
    for (uint64_t row = 0; row < pass->batch->rows; row++)
        for (uint64_t out = 0; out < dense.outputs; out++) {
            const float slope = by_y[row * dense.outputs + out];
            by_bias[out] += slope;
            for (uint64_t in = 0; in < dense.inputs; in++)
                by_weight[out * dense.inputs + in] += slope * x[row * dense.inputs + in];
            for (uint64_t in = 0; by_x && in < dense.inputs; in++)
                by_x[row * dense.inputs + in] += slope * weight[out * dense.inputs + in];
        }
}

/* Writes pass->output, in training, evaluation and prediction alike. */
static int32_t forward(void *self, const sspfw_pass *pass) {
    const network *model = self;
    layer_forward(model->first, pass, pass->batch->x, model->hidden);
    for (uint64_t i = 0; i < pass->batch->rows * model->first.outputs; i++)
        model->hidden[i] = tanhf(model->hidden[i]);
    layer_forward(model->second, pass, model->hidden, pass->output);
    return SSPFW_OK;
}

/* Writes all of pass->gradient. pass->output_gradient already has the 1 / rows of the mean loss in it. */
static int32_t backward(void *self, const sspfw_pass *pass) {
    const network *model = self;
    layer_backward(model->second, pass, model->hidden, pass->output_gradient, model->hidden_gradient);
    for (uint64_t i = 0; i < pass->batch->rows * model->first.outputs; i++)
        model->hidden_gradient[i] *= 1 - model->hidden[i] * model->hidden[i];
    layer_backward(model->first, pass, pass->batch->x, model->hidden_gradient, NULL);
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
