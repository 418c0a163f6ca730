/* Batch normalization as in PyTorch: by channel for images, and by feature for vectors. */
#include "plugins/nn/step.h"

#include <math.h>

#define MOMENTUM 0.1
#define EPSILON 1e-5

/* Enough values to place the mean roughly. */
enum {
    SAMPLE = 256
};

typedef struct {
    int64_t channels, pixels; /* the latter in a row */
    uint64_t weight, bias, running_mean, running_var;

    /* By channel. The first three last from `forward` to `backward`. */
    float *mean, *inverse_deviation, *gain;
    float *scale, *shift;
    double *sums, *products;
} batch_norm;

/* A single value has no variance, so it is normalized as in evaluation and leaves the buffers alone. */
static bool uses_batch(const batch_norm *layer, const flow *now) {
    return now->pass->training && now->rows * layer->pixels > 1;
}

static void measure_about(const batch_norm *layer, const flow *now, const float *center, int64_t count) {
    const moments job = {count,      layer->channels, now->input,  center,
                         now->input, center,          layer->sums, layer->products};
    now->table->maps->measure(&job);
    for (int64_t c = 0; c < layer->channels; c++)
        layer->mean[c] = (float)(center[c] + layer->sums[c] / (double)count);
}

/* Squares are taken about a sample's mean, so that one pass is accurate however far the values are from 0. */
static void learn_statistics(const batch_norm *layer, const flow *now) {
    const int64_t count = now->rows * layer->pixels;
    measure_about(layer, now, now->input, count < SAMPLE ? count : SAMPLE);
    measure_about(layer, now, layer->mean, count);
    float *running_mean = now->pass->buffers + layer->running_mean;
    float *running_var = now->pass->buffers + layer->running_var;
    for (int64_t c = 0; c < layer->channels; c++) {
        const double spread = layer->products[c] - layer->sums[c] * layer->sums[c] / (double)count;
        const double squares = spread < 0 ? 0 : spread;
        layer->inverse_deviation[c] = (float)(1 / sqrt(squares / (double)count + EPSILON));
        running_mean[c] = (float)((1 - MOMENTUM) * running_mean[c] + MOMENTUM * layer->mean[c]);
        running_var[c] = (float)((1 - MOMENTUM) * running_var[c] + MOMENTUM * squares / (double)(count - 1));
    }
}

static void recall_statistics(const batch_norm *layer, const float *buffers) {
    for (int64_t c = 0; c < layer->channels; c++) {
        layer->mean[c] = (buffers + layer->running_mean)[c];
        layer->inverse_deviation[c] = (float)(1 / sqrt((buffers + layer->running_var)[c] + EPSILON));
    }
}

static void forward(const step *self, const flow *now) {
    const batch_norm *layer = self->state;
    if (uses_batch(layer, now))
        learn_statistics(layer, now);
    else
        recall_statistics(layer, now->pass->buffers);
    const float *weight = now->pass->weights + layer->weight;
    for (int64_t c = 0; c < layer->channels; c++)
        layer->gain[c] = weight[c] * layer->inverse_deviation[c];
    const rescaling job = {.pixels = now->rows * layer->pixels,
                           .channels = layer->channels,
                           .x = now->input,
                           .center = layer->mean,
                           .scale = layer->gain,
                           .shift = now->pass->weights + layer->bias,
                           .other = now->addend,
                           .relu = self->relu};
    now->table->maps->rescale(&job, now->output);
}

/* With g the gradient and z the normalized input, the input's gradient is gain * (g - mean(g) - z mean(g z)).
 */
static void backward(const step *self, const flow *now) {
    const batch_norm *layer = self->state;
    const int64_t count = now->rows * layer->pixels;
    const moments sums = {count,      layer->channels, now->output_gradient, NULL,
                          now->input, layer->mean,     layer->sums,          layer->products};
    now->table->maps->measure(&sums);
    float *weight = now->pass->gradient + layer->weight, *bias = now->pass->gradient + layer->bias;
    const float share = uses_batch(layer, now) ? 1 / (float)count : 0;
    for (int64_t c = 0; c < layer->channels; c++) {
        bias[c] = (float)layer->sums[c];
        weight[c] = (float)layer->products[c] * layer->inverse_deviation[c];
        layer->shift[c] = -layer->gain[c] * share * bias[c];
        layer->scale[c] = -layer->gain[c] * share * weight[c] * layer->inverse_deviation[c];
    }
    const rescaling job = {.pixels = count,
                           .channels = layer->channels,
                           .x = now->input,
                           .center = layer->mean,
                           .scale = layer->scale,
                           .shift = layer->shift,
                           .other = now->output_gradient,
                           .other_scale = layer->gain};
    if (now->input_gradient)
        now->table->maps->rescale(&job, now->input_gradient);
}

static const step_kind kind = {.forward = forward,
                               .backward = backward,
                               .size = sizeof(batch_norm),
                               .has_weights = true,
                               .fuses_relu = true};

/* The view orders the features of a flattened image as they lie in memory. */
static uint64_t declare(const network *net, const char *prefix, const char *name, uint32_t flags,
                        double start) {
    const shape form = net->tip.form;
    const uint64_t channels = (uint64_t)form.channels,
                   pixels = form.flat ? (uint64_t)(form.height * form.width) : 1;
    const sspfw_tensor tensor = {.name = name,
                                 .flags = flags,
                                 .rank = 1,
                                 .shape = {channels * pixels},
                                 .init_mean = start,
                                 .view_rank = 2,
                                 .view_shape = {channels, pixels},
                                 .view_strides = {1, channels}};
    return network_tensor(net, prefix, tensor);
}

bool network_batch_norm(network *net, const char *prefix, step *addend) {
    step *made = network_interleave(net) ? network_add(net, &kind, net->tip.form) : NULL;
    if (!made)
        return false;
    made->addend = addend;
    if (addend)
        addend->readers++;
    const int64_t channels = made->in.flat ? shape_floats(made->in) : made->in.channels;
    float *floats = network_memory(net, 5 * channels, sizeof(float));
    double *doubles = network_memory(net, 2 * channels, sizeof(double));
    if (!floats || !doubles)
        return false;
    batch_norm *layer = made->state;
    *layer = (batch_norm){.channels = channels,
                          .pixels = shape_floats(made->in) / channels,
                          .mean = floats,
                          .inverse_deviation = floats + channels,
                          .gain = floats + 2 * channels,
                          .scale = floats + 3 * channels,
                          .shift = floats + 4 * channels,
                          .sums = doubles,
                          .products = doubles + channels};
    layer->weight = declare(net, prefix, "weight", 0, 1);
    layer->bias = declare(net, prefix, "bias", 0, 0);
    layer->running_mean = declare(net, prefix, "running_mean", SSPFW_TENSOR_BUFFER, 0);
    layer->running_var = declare(net, prefix, "running_var", SSPFW_TENSOR_BUFFER, 1);
    return true;
}
