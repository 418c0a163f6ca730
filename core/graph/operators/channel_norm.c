/* Batch norm and group norm. Both sum over the pixels of each channel, and apply an affine map to each
 * channel. */
#include <math.h>

#include "core/graph/operators/operators.h"

#define MOMENTUM 0.1

/* The pixels from which a first estimate of the mean is taken. */
enum {
    SAMPLE_SIZE = 256
};

enum {
    INPUT,
    WEIGHT,
    BIAS,
    RUNNING_MEAN,
    RUNNING_VAR
};

struct channel_norm {
    int64_t channels, pixels; /* `pixels` is for one row of the batch */
    int64_t group_size;       /* channels that a group norm takes together */
    double epsilon;

    /* One value for each channel. A batch norm's `backward` reads the first three as `forward` left them. */
    float *mean, *inverse_deviation, *gain;
    float *scale, *shift;
    double *sums, *products;
};

static void sum_around(const struct channel_norm *layer, const struct call *call, const float *x,
                       const float *center, int64_t count) {
    const struct channel_sums sums = {count, layer->channels, x,           center,
                                      x,     center,          layer->sums, layer->products};
    call->ops->channel_sums(&sums);
    for (int64_t c = 0; c < layer->channels; c++)
        layer->mean[c] = (float)(center[c] + layer->sums[c] / (double)count);
}

/* Leaves each channel's mean in `mean`, and its sum of squared deviations in `products`. The squares are
 * taken about a sample's mean, so that one pass is accurate however far the values are from 0. */
static void measure_channels(const struct channel_norm *layer, const struct call *call, const float *x,
                             int64_t count) {
    sum_around(layer, call, x, x, MIN(count, SAMPLE_SIZE));
    sum_around(layer, call, x, layer->mean, count);
    for (int64_t c = 0; c < layer->channels; c++) {
        const double squares = layer->products[c] - layer->sums[c] * layer->sums[c] / (double)count;
        layer->products[c] = squares < 0 ? 0 : squares;
    }
}

/* Normalizes `count` pixels from float `start` on, by `mean` and `inverse_deviation`. */
static void normalize(const struct channel_norm *layer, const struct call *call, int64_t start,
                      int64_t count) {
    for (int64_t c = 0; c < layer->channels; c++)
        layer->gain[c] = call->in[WEIGHT].data[c] * layer->inverse_deviation[c];
    const struct channel_affine affine = {.pixels = count,
                                          .channels = layer->channels,
                                          .x = call->in[INPUT].data + start,
                                          .center = layer->mean,
                                          .scale = layer->gain,
                                          .shift = call->in[BIAS].data,
                                          .other = call->addend ? call->addend + start : NULL,
                                          .relu = call->operation->relu};
    call->ops->channel_affine(&affine, call->output + start);
}

/* For each channel, `sums` gets the sum of the output's gradient, and `products` its sum with x - mean. */
static void sum_gradient(const struct channel_norm *layer, const struct call *call, int64_t start,
                         int64_t count) {
    const struct channel_sums sums = {count,
                                      layer->channels,
                                      call->output_gradient + start,
                                      NULL,
                                      call->in[INPUT].data + start,
                                      layer->mean,
                                      layer->sums,
                                      layer->products};
    call->ops->channel_sums(&sums);
}

/* The input's gradient is gain * the output's gradient + scale * (x - mean) + shift. */
static void input_gradient(const struct channel_norm *layer, const struct call *call, int64_t start,
                           int64_t count) {
    const struct channel_affine affine = {.pixels = count,
                                          .channels = layer->channels,
                                          .x = call->in[INPUT].data + start,
                                          .center = layer->mean,
                                          .scale = layer->scale,
                                          .shift = layer->shift,
                                          .other = call->output_gradient + start,
                                          .other_scale = layer->gain};
    if (call->in[INPUT].gradient)
        call->ops->channel_affine(&affine, call->in[INPUT].gradient + start);
}

/* ---- Batch norm ---- */

/* A single value has no variance, so it is normalized as in evaluation and leaves the buffers alone. */
static bool uses_batch(const struct channel_norm *layer, const struct call *call) {
    return call->pass->training && call->rows * layer->pixels > 1;
}

static void batch_forward(const void *state, const struct call *call) {
    const struct channel_norm *layer = state;
    const int64_t count = call->rows * layer->pixels;
    float *running_mean = buffer_data(call->in[RUNNING_MEAN].value->buffer);
    float *running_var = buffer_data(call->in[RUNNING_VAR].value->buffer);
    if (uses_batch(layer, call)) {
        measure_channels(layer, call, call->in[INPUT].data, count);
        for (int64_t c = 0; c < layer->channels; c++) {
            const double squares = layer->products[c];
            layer->inverse_deviation[c] = (float)(1 / sqrt(squares / (double)count + layer->epsilon));
            running_mean[c] = (float)((1 - MOMENTUM) * running_mean[c] + MOMENTUM * layer->mean[c]);
            running_var[c] =
                (float)((1 - MOMENTUM) * running_var[c] + MOMENTUM * squares / (double)(count - 1));
        }
    } else {
        for (int64_t c = 0; c < layer->channels; c++) {
            layer->mean[c] = running_mean[c];
            layer->inverse_deviation[c] = (float)(1 / sqrt(running_var[c] + layer->epsilon));
        }
    }
    normalize(layer, call, 0, count);
}

/* With g the gradient and z the normalized input, the input's gradient is gain * (g - mean(g) - z mean(g z)).
 */
static void batch_backward(const void *state, const struct call *call) {
    const struct channel_norm *layer = state;
    const int64_t count = call->rows * layer->pixels;
    const float inverse_count = uses_batch(layer, call) ? 1 / (float)count : 0;
    sum_gradient(layer, call, 0, count);
    for (int64_t c = 0; c < layer->channels; c++) {
        const float by_bias = (float)layer->sums[c],
                    by_weight = (float)layer->products[c] * layer->inverse_deviation[c];
        layer->shift[c] = -layer->gain[c] * inverse_count * by_bias;
        layer->scale[c] = -layer->gain[c] * inverse_count * by_weight * layer->inverse_deviation[c];
        if (call->in[WEIGHT].gradient)
            call->in[WEIGHT].gradient[c] = by_weight;
        if (call->in[BIAS].gradient)
            call->in[BIAS].gradient[c] = by_bias;
    }
    input_gradient(layer, call, 0, count);
}

/* ---- Group norm. It saves the mean and the inverse deviation of each row's groups. ---- */

static float *group_statistics(const struct channel_norm *layer, const struct call *call, int64_t row,
                               int64_t channel) {
    return call->saved + 2 * ((row * layer->channels + channel) / layer->group_size);
}

static void load_statistics(const struct channel_norm *layer, const struct call *call, int64_t row) {
    for (int64_t first = 0; first < layer->channels; first += layer->group_size) {
        const float *statistics = group_statistics(layer, call, row, first);
        for (int64_t c = first; c < first + layer->group_size; c++) {
            layer->mean[c] = statistics[0];
            layer->inverse_deviation[c] = statistics[1];
        }
    }
}

static void group_forward(const void *state, const struct call *call) {
    const struct channel_norm *layer = state;
    const int64_t size = layer->group_size, image = layer->channels * layer->pixels;
    for (int64_t row = 0; row < call->rows; row++) {
        measure_channels(layer, call, call->in[INPUT].data + row * image, layer->pixels);
        for (int64_t first = 0; first < layer->channels; first += size) {
            double mean = 0, variance = 0;
            for (int64_t c = first; c < first + size; c++)
                mean += layer->mean[c] / (double)size;
            for (int64_t c = first; c < first + size; c++)
                variance += layer->products[c] / (double)layer->pixels +
                            (layer->mean[c] - mean) * (layer->mean[c] - mean);
            float *statistics = group_statistics(layer, call, row, first);
            statistics[0] = (float)mean;
            statistics[1] = (float)(1 / sqrt(variance / (double)size + layer->epsilon));
        }
        load_statistics(layer, call, row);
        normalize(layer, call, row * image, layer->pixels);
    }
}

static void group_backward(const void *state, const struct call *call) {
    const struct channel_norm *layer = state;
    const int64_t size = layer->group_size, image = layer->channels * layer->pixels;
    const struct operand *weight = &call->in[WEIGHT], *bias = &call->in[BIAS];
    clear_gradient(call, weight);
    clear_gradient(call, bias);
    for (int64_t row = 0; row < call->rows; row++) {
        load_statistics(layer, call, row);
        sum_gradient(layer, call, row * image, layer->pixels);
        for (int64_t first = 0; first < layer->channels; first += size) {
            const double inverse_deviation = layer->inverse_deviation[first];
            const double factor = -inverse_deviation / (double)(size * layer->pixels);
            double sum = 0, products = 0;
            for (int64_t c = first; c < first + size; c++) {
                sum += weight->data[c] * layer->sums[c];
                products += weight->data[c] * layer->products[c];
            }
            for (int64_t c = first; c < first + size; c++) {
                layer->gain[c] = weight->data[c] * layer->inverse_deviation[c];
                layer->shift[c] = (float)(factor * sum);
                layer->scale[c] = (float)(factor * products * inverse_deviation * inverse_deviation);
                if (weight->gradient)
                    weight->gradient[c] += (float)(layer->products[c] * inverse_deviation);
                if (bias->gradient)
                    bias->gradient[c] += (float)layer->sums[c];
            }
        }
        input_gradient(layer, call, row * image, layer->pixels);
    }
}

/* ---- Building ---- */

/* The view orders the features of a flattened image as they lie in memory. */
static struct value *declare(struct graph *graph, const sspfw_node *x, const char *suffix, uint32_t flags,
                             double start) {
    const uint64_t channels = (uint64_t)node_of(x)->channels,
                   pixels = x->rank == 1 ? (uint64_t)node_of(x)->pixels : 1;
    return tensor_value(graph, (sspfw_tensor){.name = tensor_name(graph, suffix),
                                              .flags = flags,
                                              .rank = 1,
                                              .shape = {channels * pixels},
                                              .init_mean = start,
                                              .view_rank = 2,
                                              .view_shape = {channels, pixels},
                                              .view_strides = {1, channels}});
}

sspfw_node *channel_norm(struct graph *graph, uint32_t type, const sspfw_norm_args *args) {
#define NORM .size = sizeof(struct channel_norm), .reads_inputs = true, .fuses_relu = true, .fuses_add = true
    static const struct operation_kind batch = {.forward = batch_forward, .backward = batch_backward, NORM},
                                       group = {.forward = group_forward, .backward = group_backward, NORM};
    const sspfw_host *host = &graph->instance->host;
    const bool is_batch = type == SSPFW_BATCH_NORM;
    sspfw_node *x = args->input;
    const int64_t channels = x->shape[0], groups = is_batch ? channels : args->groups;
    if (!check_count(graph, "groups", groups))
        return graph->failure;
    if (channels % groups != 0)
        return graph_refuse(
            graph, "has %" PRId64 " groups, which do not divide the %" PRId64 " channels of its input, %s",
            groups, channels, shape_of(graph, x));
    if (x->rank > 1 || !is_batch)
        x = interleaved(graph, x, channels);
    struct value *inputs[5] = {[INPUT] = value_of(x)};
    inputs[WEIGHT] = declare(graph, x, "weight", 0, 1);
    inputs[BIAS] = declare(graph, x, "bias", 0, 0);
    if (is_batch) {
        inputs[RUNNING_MEAN] = declare(graph, x, "running_mean", SSPFW_TENSOR_BUFFER, 0);
        inputs[RUNNING_VAR] = declare(graph, x, "running_var", SSPFW_TENSOR_BUFFER, 1);
    }
    struct operation *operation = operation_append(graph, is_batch ? &batch : &group, *x, inputs, 5);
    float *floats = host->allocate(host, (uint64_t)channels, 5 * sizeof(float));
    double *doubles = host->allocate(host, (uint64_t)channels, 2 * sizeof(double));
    if (!floats || !doubles)
        return graph->failure;
    *(struct channel_norm *)operation->state =
        (struct channel_norm){.channels = channels,
                              .pixels = size_of(x) / channels,
                              .group_size = channels / groups,
                              .epsilon = args->epsilon > 0 ? args->epsilon : 1e-5,
                              .mean = floats,
                              .inverse_deviation = floats + channels,
                              .gain = floats + 2 * channels,
                              .scale = floats + 3 * channels,
                              .shift = floats + 4 * channels,
                              .sums = doubles,
                              .products = doubles + channels};
    operation->saved_floats = is_batch ? 0 : 2 * groups;
    return node_interleaved(graph, operation->output, *x, node_of(x)->channels);
}
