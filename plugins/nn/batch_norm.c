/* Batch normalization as in PyTorch: by channel for images, and by feature for vectors. */
#include "plugins/nn/step.h"

#include <math.h>

#define MOMENTUM 0.1
#define EPSILON 1e-5

/* The pixels from which a first estimate of the mean is taken. */
enum {
    SAMPLE_SIZE = 256
};

struct batch_norm {
    int64_t channels, pixels; /* `pixels` is for one row of the batch */
    uint64_t weight, bias, running_mean, running_var;

    /* One value for each channel. `backward` reads the first three as `forward` left them. */
    float *mean, *inverse_deviation, *gain;
    float *scale, *shift;
    double *sums, *products;
};

/* A single value has no variance, so it is normalized as in evaluation and leaves the buffers alone. */
static bool uses_batch(const struct batch_norm *layer, const struct step_args *args) {
    return args->pass->training && args->rows * layer->pixels > 1;
}

static void sum_around(const struct batch_norm *layer, const struct step_args *args, const float *center,
                       int64_t count) {
    const struct channel_sums sums = {count,       layer->channels, args->input, center,
                                      args->input, center,          layer->sums, layer->products};
    args->ops->channel_sums(&sums);
    for (int64_t c = 0; c < layer->channels; c++)
        layer->mean[c] = (float)(center[c] + layer->sums[c] / (double)count);
}

/* Squares are taken about a sample's mean, so that one pass is accurate however far the values are from 0. */
static void use_batch_statistics(const struct batch_norm *layer, const struct step_args *args) {
    const int64_t count = args->rows * layer->pixels;
    sum_around(layer, args, args->input, MIN(count, SAMPLE_SIZE));
    sum_around(layer, args, layer->mean, count);
    float *running_mean = args->pass->buffers + layer->running_mean;
    float *running_var = args->pass->buffers + layer->running_var;
    for (int64_t c = 0; c < layer->channels; c++) {
        const double centered_squares = layer->products[c] - layer->sums[c] * layer->sums[c] / (double)count;
        const double squares = centered_squares < 0 ? 0 : centered_squares;
        layer->inverse_deviation[c] = (float)(1 / sqrt(squares / (double)count + EPSILON));
        running_mean[c] = (float)((1 - MOMENTUM) * running_mean[c] + MOMENTUM * layer->mean[c]);
        running_var[c] = (float)((1 - MOMENTUM) * running_var[c] + MOMENTUM * squares / (double)(count - 1));
    }
}

static void use_running_statistics(const struct batch_norm *layer, const float *buffers) {
    for (int64_t c = 0; c < layer->channels; c++) {
        layer->mean[c] = (buffers + layer->running_mean)[c];
        layer->inverse_deviation[c] = (float)(1 / sqrt((buffers + layer->running_var)[c] + EPSILON));
    }
}

static void forward(const struct step *step, const struct step_args *args) {
    const struct batch_norm *layer = step->state;
    if (uses_batch(layer, args))
        use_batch_statistics(layer, args);
    else
        use_running_statistics(layer, args->pass->buffers);
    const float *weight = args->pass->weights + layer->weight;
    for (int64_t c = 0; c < layer->channels; c++)
        layer->gain[c] = weight[c] * layer->inverse_deviation[c];
    const struct channel_affine affine = {.pixels = args->rows * layer->pixels,
                                          .channels = layer->channels,
                                          .x = args->input,
                                          .center = layer->mean,
                                          .scale = layer->gain,
                                          .shift = args->pass->weights + layer->bias,
                                          .other = args->addend,
                                          .relu = step->relu};
    args->ops->channel_affine(&affine, args->output);
}

/* With g the gradient and z the normalized input, the input's gradient is gain * (g - mean(g) - z mean(g z)).
 */
static void backward(const struct step *step, const struct step_args *args) {
    const struct batch_norm *layer = step->state;
    const int64_t count = args->rows * layer->pixels;
    const struct channel_sums sums = {count,       layer->channels, args->output_gradient, NULL,
                                      args->input, layer->mean,     layer->sums,           layer->products};
    args->ops->channel_sums(&sums);
    float *weight = args->pass->gradient + layer->weight, *bias = args->pass->gradient + layer->bias;
    const float inverse_count = uses_batch(layer, args) ? 1 / (float)count : 0;
    for (int64_t c = 0; c < layer->channels; c++) {
        bias[c] = (float)layer->sums[c];
        weight[c] = (float)layer->products[c] * layer->inverse_deviation[c];
        layer->shift[c] = -layer->gain[c] * inverse_count * bias[c];
        layer->scale[c] = -layer->gain[c] * inverse_count * weight[c] * layer->inverse_deviation[c];
    }
    const struct channel_affine affine = {.pixels = count,
                                          .channels = layer->channels,
                                          .x = args->input,
                                          .center = layer->mean,
                                          .scale = layer->scale,
                                          .shift = layer->shift,
                                          .other = args->output_gradient,
                                          .other_scale = layer->gain};
    if (args->input_gradient)
        args->ops->channel_affine(&affine, args->input_gradient);
}

static const struct step_kind kind = {.forward = forward,
                                      .backward = backward,
                                      .size = sizeof(struct batch_norm),
                                      .has_weights = true,
                                      .fuses_relu = true};

/* The view orders the features of a flattened image as they lie in memory. */
static uint64_t declare(const struct network *net, const char *prefix, const char *name, uint32_t flags,
                        double start) {
    const struct shape shape = net->current.shape;
    const uint64_t channels = (uint64_t)shape.channels,
                   pixels = shape.flat ? (uint64_t)(shape.height * shape.width) : 1;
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

bool network_batch_norm(struct network *net, const char *prefix, struct step *addend) {
    struct step *step = network_interleave(net) ? network_add(net, &kind, net->current.shape) : NULL;
    if (!step)
        return false;
    step->addend = addend;
    if (addend)
        addend->readers++;
    const int64_t channels = step->in.flat ? shape_floats(step->in) : step->in.channels;
    float *floats = network_alloc(net, 5 * channels, sizeof(float));
    double *doubles = network_alloc(net, 2 * channels, sizeof(double));
    if (!floats || !doubles)
        return false;
    struct batch_norm *layer = step->state;
    *layer = (struct batch_norm){.channels = channels,
                                 .pixels = shape_floats(step->in) / channels,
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
