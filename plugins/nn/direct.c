/* Convolutions as products read straight from the images, and dense layers as the case of one pixel. */
#include "plugins/nn/bands.h"
#include "plugins/nn/filter.h"

enum {
    /* Rows go in groups whose inputs and outputs stay in the second-level cache from one band to the next. */
    GROUP_FLOATS = 65536,

    /* input_gradient_across_rows puts the batch's rows in a vector's lanes, so it needs this many. */
    ROWS_TO_FILL_A_VECTOR = 16
};

/* The strides of an image or of the weights, in floats. */
struct strides {
    int64_t row, y, x, channel;
};

/* A rectangle: one band of each axis. */
struct patch {
    struct band y, x;
};

struct convolution {
    int64_t inputs, outputs, stride; /* `inputs` and `outputs` count channels */
    struct strides in, out, taps;    /* taps.row is the number of weights */
    struct filter_tensors tensors;
    int64_t group;
    struct patch *patches[CONV_PASSES];
    int64_t patch_count[CONV_PASSES];
};

#define EACH_PATCH(name, layer, pass)                                                                        \
    for (const struct patch *(name) = (layer)->patches[pass];                                                \
         (name) < (layer)->patches[pass] + (layer)->patch_count[pass]; (name)++)

static int64_t input_at(const struct convolution *layer, int64_t row, const struct patch *patch) {
    return row * layer->in.row + patch->y.input * layer->in.y + patch->x.input * layer->in.x;
}

static int64_t output_at(const struct convolution *layer, int64_t row, const struct patch *patch) {
    return row * layer->out.row + patch->y.output * layer->out.y + patch->x.output * layer->out.x;
}

static int64_t tap_at(const struct convolution *layer, const struct patch *patch) {
    return patch->y.tap * layer->taps.y + patch->x.tap * layer->taps.x;
}

void filter_transpose(const struct step_args *args, float *transposed, const struct filter_tensors *tensors,
                      int64_t taps, int64_t inputs, int64_t outputs) {
    for (int64_t at = 0; at < taps * inputs * outputs; at += inputs * outputs)
        args->ops->transpose(transposed + at, args->pass->weights + tensors->weight + at, inputs, outputs);
}

/* A bias is a weight whose input is always 1. */
void filter_bias_gradient(const struct step_args *args, const struct filter_tensors *tensors, int64_t first,
                          int64_t count, int64_t outputs) {
    static const float one = 1;
    if (!tensors->has_bias)
        return;
    float *gradient = args->pass->gradient + tensors->bias;
    const struct product product = {.a = &one,
                                    .b = args->output_gradient + first * outputs,
                                    .c = gradient,
                                    .rows = {NO_AXIS, NO_AXIS, NO_AXIS},
                                    .depth = {NO_AXIS, NO_AXIS, {count, .b = outputs}},
                                    .columns = outputs,
                                    .addend = first > 0 ? gradient : NULL};
    args->kernels->multiply(args->kernels, &product);
}

static void forward(const struct step *step, const struct step_args *args) {
    const struct convolution *layer = step->state;
    const struct strides in = layer->in, out = layer->out, taps = layer->taps;
    for (int64_t first = 0, rows = 0; first < args->rows; first += rows) {
        rows = next_block_size(args->rows - first, layer->group);
        EACH_PATCH(patch, layer, FOR_OUTPUTS) {
            const struct product product = {
                .a = args->input + input_at(layer, first, patch),
                .b = args->pass->weights + layer->tensors.weight + tap_at(layer, patch),
                .c = args->output + output_at(layer, first, patch),
                .rows = {{rows, .a = in.row, .c = out.row},
                         {patch->y.length, .a = layer->stride * in.y, .c = out.y},
                         {patch->x.length, .a = layer->stride * in.x, .c = out.x}},
                .depth = {{patch->y.terms, .a = in.y, .b = taps.y},
                          {patch->x.terms, .a = in.x, .b = taps.x},
                          {layer->inputs, .a = in.channel, .b = taps.channel}},
                .columns = layer->outputs,
                .bias = layer->tensors.has_bias ? args->pass->weights + layer->tensors.bias : NULL,
                .relu = step->relu};
            args->kernels->multiply(args->kernels, &product);
        }
    }
}

static void weight_gradient(const struct convolution *layer, const struct step_args *args, int64_t first,
                            int64_t rows) {
    const struct strides in = layer->in, out = layer->out, taps = layer->taps;
    EACH_PATCH(patch, layer, FOR_TAPS) {
        float *gradient = args->pass->gradient + layer->tensors.weight + tap_at(layer, patch);
        const struct product product = {.a = args->input + input_at(layer, first, patch),
                                        .b = args->output_gradient + output_at(layer, first, patch),
                                        .c = gradient,
                                        .rows = {{patch->y.length, .a = in.y, .c = taps.y},
                                                 {patch->x.length, .a = in.x, .c = taps.x},
                                                 {layer->inputs, .a = in.channel, .c = taps.channel}},
                                        .depth = {{rows, .a = in.row, .b = out.row},
                                                  {patch->y.terms, .a = layer->stride * in.y, .b = out.y},
                                                  {patch->x.terms, .a = layer->stride * in.x, .b = out.x}},
                                        .columns = layer->outputs,
                                        .addend = first > 0 ? gradient : NULL};
        args->kernels->multiply(args->kernels, &product);
    }
}

/* The scratch holds the weights as [tap y][tap x][out][in]. */
static void input_gradient(const struct convolution *layer, const struct step_args *args, int64_t first,
                           int64_t rows) {
    const struct strides in = layer->in, out = layer->out, taps = layer->taps;
    EACH_PATCH(patch, layer, FOR_INPUTS) {
        const int64_t start = input_at(layer, first, patch);
        const struct product product = {.a = args->output_gradient + output_at(layer, first, patch),
                                        .b = args->scratch + tap_at(layer, patch),
                                        .c = args->input_gradient + start,
                                        .rows = {{rows, .a = out.row, .c = in.row},
                                                 {patch->y.length, .a = out.y, .c = layer->stride * in.y},
                                                 {patch->x.length, .a = out.x, .c = layer->stride * in.x}},
                                        .depth = {{patch->y.terms, .a = -out.y, .b = layer->stride * taps.y},
                                                  {patch->x.terms, .a = -out.x, .b = layer->stride * taps.x},
                                                  {layer->outputs, .a = 1, .b = layer->inputs}},
                                        .columns = layer->inputs,
                                        .addend =
                                            args->gradient_addend ? args->gradient_addend + start : NULL,
                                        .relu_output = args->relu_output ? args->relu_output + start : NULL};
        args->kernels->multiply(args->kernels, &product);
    }
}

/* As input_gradient, with the batch's rows as the columns. It transposes two gradients, not the weights. */
static void input_gradient_across_rows(const struct convolution *layer, const struct step_args *args) {
    const struct strides in = layer->in, out = layer->out, taps = layer->taps;
    const int64_t rows = args->rows, stride = layer->stride;
    float *outputs = args->scratch, *inputs = outputs + rows * out.row;
    args->ops->transpose(outputs, args->output_gradient, rows, out.row);
    EACH_PATCH(patch, layer, FOR_INPUTS) {
        for (int64_t pixel = 0; pixel < patch->y.length * patch->x.length; pixel++) {
            const int64_t y = pixel / patch->x.length, x = pixel % patch->x.length;
            const struct product product = {
                .a = args->pass->weights + layer->tensors.weight + tap_at(layer, patch),
                .b = outputs + (output_at(layer, 0, patch) + y * out.y + x * out.x) * rows,
                .c = inputs + (input_at(layer, 0, patch) + (y * in.y + x * in.x) * stride) * rows,
                .rows = {NO_AXIS, NO_AXIS, {layer->inputs, .a = taps.channel, .c = rows}},
                .depth = {{patch->y.terms, .a = stride * taps.y, .b = -out.y * rows},
                          {patch->x.terms, .a = stride * taps.x, .b = -out.x * rows},
                          {layer->outputs, .a = 1, .b = rows}},
                .columns = rows};
            args->kernels->multiply(args->kernels, &product);
        }
    }
    args->ops->transpose(args->input_gradient, inputs, in.row, rows);
    if (args->gradient_addend || args->relu_output)
        args->ops->activate_backward(RELU, args->input_gradient, args->input_gradient, args->gradient_addend,
                                     args->relu_output, rows * in.row);
}

static void backward(const struct step *step, const struct step_args *args) {
    const struct convolution *layer = step->state;
    const int64_t pixels = step->out.height * step->out.width;
    const bool weights_are_larger = args->rows * (layer->in.row + layer->out.row) < layer->taps.row;
    const bool across_rows = weights_are_larger && (args->rows >= ROWS_TO_FILL_A_VECTOR || pixels == 1);
    const bool by_groups = args->input_gradient && !across_rows;
    if (by_groups)
        filter_transpose(args, args->scratch, &layer->tensors, layer->taps.row / layer->taps.x, layer->inputs,
                         layer->outputs);
    if (args->input_gradient && across_rows)
        input_gradient_across_rows(layer, args);
    for (int64_t first = 0, rows = 0; first < args->rows; first += rows) {
        rows = next_block_size(args->rows - first, layer->group);
        weight_gradient(layer, args, first, rows);
        filter_bias_gradient(args, &layer->tensors, first * pixels, rows * pixels, layer->outputs);
        if (by_groups)
            input_gradient(layer, args, first, rows);
    }
}

static const struct step_kind kind = {.forward = forward,
                                      .backward = backward,
                                      .size = sizeof(struct convolution),
                                      .has_weights = true,
                                      .fuses_relu = true,
                                      .fuses_relu_backward = true};

static struct strides strides_of(struct shape shape) {
    if (shape.planar)
        return (struct strides){shape_floats(shape), shape.width, 1, shape.height * shape.width};
    return (struct strides){shape_floats(shape), shape.width * shape.channels, shape.channels, 1};
}

static bool find_patches(const struct network *net, struct convolution *layer, const struct conv_axis *y,
                         const struct conv_axis *x, enum conv_pass pass) {
    const int64_t down = bands_find(y, pass, NULL), across = bands_find(x, pass, NULL);
    struct band *bands = network_alloc(net, down + across, sizeof(struct band));
    layer->patches[pass] = network_alloc(net, down * across, sizeof(struct patch));
    if (!bands || !layer->patches[pass])
        return false;
    bands_find(y, pass, bands);
    bands_find(x, pass, bands + down);
    layer->patch_count[pass] = down * across;
    for (int64_t i = 0; i < down * across; i++)
        layer->patches[pass][i] = (struct patch){bands[i / across], bands[down + i % across]};
    return true;
}

bool direct_add(struct network *net, struct shape in, struct shape out, struct filter filter,
                struct filter_tensors tensors) {
    const struct step *step = network_add(net, &kind, out);
    if (!step)
        return false;
    struct convolution *layer = step->state;
    const int64_t tap = in.channels * filter.out, weights = filter.kernel * filter.kernel * tap;
    *layer = (struct convolution){.inputs = in.channels,
                                  .outputs = filter.out,
                                  .stride = filter.stride,
                                  .in = strides_of(in),
                                  .out = strides_of(out),
                                  .taps = {weights, filter.kernel * tap, tap, filter.out},
                                  .tensors = tensors};

    /* Each group reads all the weights, so large ones call for large groups. */
    layer->group = MAX(MAX(weights, GROUP_FLOATS) / (layer->in.row + layer->out.row), 1);
    if (step->source->needs_gradient && net->setup->training)
        network_reserve_scratch(net, weights);
    const struct conv_axis y = {in.height, out.height, filter.kernel, filter.stride, filter.padding};
    const struct conv_axis x = {in.width, out.width, filter.kernel, filter.stride, filter.padding};
    return find_patches(net, layer, &y, &x, FOR_OUTPUTS) && find_patches(net, layer, &y, &x, FOR_TAPS) &&
           find_patches(net, layer, &y, &x, FOR_INPUTS);
}
