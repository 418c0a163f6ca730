/* Convolutions as products read straight from the images, and dense layers as the case of one pixel. */
#include "core/graph/operators/bands.h"
#include "core/graph/operators/convolution.h"

enum {
    /* Images go in blocks whose inputs and outputs stay in the second-level cache from one band to the next.
     */
    BLOCK_FLOATS = 65536,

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
    int64_t groups, inputs, outputs; /* `inputs` and `outputs` count the channels of one group */
    int64_t stride, pixels;          /* `pixels` is for one image of the output */
    struct strides in, out, taps;    /* taps.row is the number of weights */
    int64_t images, block;           /* images in a row of the batch, and in a block */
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

void filter_transpose(const struct call *call, float *transposed, int64_t taps, int64_t inputs,
                      int64_t outputs) {
    for (int64_t at = 0; at < taps * inputs * outputs; at += inputs * outputs)
        call->ops->transpose(transposed + at, inputs, call->in[WEIGHT].data + at, outputs, inputs, outputs);
}

/* A bias is a weight whose input is always 1. */
void filter_bias_gradient(const struct call *call, int64_t first, int64_t count, int64_t outputs) {
    static const float one = 1;
    float *gradient = call->in[BIAS].gradient;
    if (!gradient)
        return;
    const struct product product = {.a = &one,
                                    .b = call->output_gradient + first * outputs,
                                    .c = gradient,
                                    .rows = {NO_AXIS, NO_AXIS, NO_AXIS},
                                    .depth = {NO_AXIS, NO_AXIS, {count, .b = outputs}},
                                    .columns = outputs,
                                    .addend = first > 0 ? gradient : NULL};
    call->kernels->multiply(call->kernels, &product);
}

static bool is_depthwise(const struct convolution *layer) {
    return layer->groups > 1 && layer->inputs == 1 && layer->outputs == 1;
}

/* Multiplies for each group of channels. `step` goes from one group to the next. */
static void multiply_groups(const struct convolution *layer, const struct call *call, struct product *product,
                            struct axis step) {
    if (is_depthwise(layer)) {
        product->columns = layer->groups;
        call->ops->multiply_channels(product);
        return;
    }
    for (int64_t left = layer->groups - 1;; left--) {
        call->kernels->multiply(call->kernels, product);
        if (left == 0)
            return;
        product_advance(product, step);
        product->bias = product->bias ? product->bias + step.c : NULL;
    }
}

static void forward(const void *state, const struct call *call) {
    const struct convolution *layer = state;
    const struct strides in = layer->in, out = layer->out, taps = layer->taps;
    const int64_t images = call->rows * layer->images;
    for (int64_t first = 0, rows = 0; first < images; first += rows) {
        rows = next_block_size(images - first, layer->block);
        EACH_PATCH(patch, layer, FOR_OUTPUTS) {
            struct product product = {.a = call->in[INPUT].data + input_at(layer, first, patch),
                                      .b = call->in[WEIGHT].data + tap_at(layer, patch),
                                      .c = call->output + output_at(layer, first, patch),
                                      .rows = {{rows, .a = in.row, .c = out.row},
                                               {patch->y.length, .a = layer->stride * in.y, .c = out.y},
                                               {patch->x.length, .a = layer->stride * in.x, .c = out.x}},
                                      .depth = {{patch->y.terms, .a = in.y, .b = taps.y},
                                                {patch->x.terms, .a = in.x, .b = taps.x},
                                                {layer->inputs, .a = in.channel, .b = taps.channel}},
                                      .columns = layer->outputs,
                                      .bias = call->in[BIAS].data,
                                      .addend =
                                          call->addend ? call->addend + output_at(layer, first, patch) : NULL,
                                      .relu = call->operation->relu};
            multiply_groups(layer, call, &product,
                            (struct axis){.a = layer->inputs, .b = layer->outputs, .c = layer->outputs});
        }
    }
}

static void weight_gradient(const struct convolution *layer, const struct call *call, int64_t first,
                            int64_t rows) {
    const struct strides in = layer->in, out = layer->out, taps = layer->taps;
    EACH_PATCH(patch, layer, FOR_TAPS) {
        float *gradient = call->in[WEIGHT].gradient + tap_at(layer, patch);
        struct product product = {.a = call->in[INPUT].data + input_at(layer, first, patch),
                                  .b = call->output_gradient + output_at(layer, first, patch),
                                  .c = gradient,
                                  .rows = {{patch->y.length, .a = in.y, .c = taps.y},
                                           {patch->x.length, .a = in.x, .c = taps.x},
                                           {layer->inputs, .a = in.channel, .c = taps.channel}},
                                  .depth = {{rows, .a = in.row, .b = out.row},
                                            {patch->y.terms, .a = layer->stride * in.y, .b = out.y},
                                            {patch->x.terms, .a = layer->stride * in.x, .b = out.x}},
                                  .columns = layer->outputs,
                                  .addend = first > 0 ? gradient : NULL};
        multiply_groups(layer, call, &product,
                        (struct axis){.a = layer->inputs, .b = layer->outputs, .c = layer->outputs});
    }
}

/* The scratch holds the weights as [tap y][tap x][out][in]. */
static void input_gradient(const struct convolution *layer, const struct call *call, int64_t first,
                           int64_t rows) {
    const struct strides in = layer->in, out = layer->out, taps = layer->taps;
    EACH_PATCH(patch, layer, FOR_INPUTS) {
        const int64_t start = input_at(layer, first, patch);
        struct product product = {
            .a = call->output_gradient + output_at(layer, first, patch),
            .b = call->scratch + tap_at(layer, patch),
            .c = call->in[INPUT].gradient + start,
            .rows = {{rows, .a = out.row, .c = in.row},
                     {patch->y.length, .a = out.y, .c = layer->stride * in.y},
                     {patch->x.length, .a = out.x, .c = layer->stride * in.x}},
            .depth = {{patch->y.terms, .a = -out.y, .b = layer->stride * taps.y},
                      {patch->x.terms, .a = -out.x, .b = layer->stride * taps.x},
                      {layer->outputs, .a = 1, .b = layer->inputs}},
            .columns = layer->inputs,
            .addend = call->in[INPUT].gradient_addend ? call->in[INPUT].gradient_addend + start : NULL,
            .relu_output = call->in[INPUT].relu_output ? call->in[INPUT].relu_output + start : NULL};
        multiply_groups(
            layer, call, &product,
            (struct axis){.a = layer->outputs, .b = layer->outputs * layer->inputs, .c = layer->inputs});
    }
}

/* As input_gradient, with the batch's rows as the columns. It transposes two gradients, not the weights. */
static void input_gradient_across_rows(const struct convolution *layer, const struct call *call) {
    const struct strides in = layer->in, out = layer->out, taps = layer->taps;
    const int64_t rows = call->rows * layer->images, stride = layer->stride;
    float *outputs = call->scratch, *inputs = outputs + rows * out.row;
    call->ops->transpose(outputs, rows, call->output_gradient, out.row, rows, out.row);
    EACH_PATCH(patch, layer, FOR_INPUTS) {
        for (int64_t pixel = 0; pixel < patch->y.length * patch->x.length; pixel++) {
            const int64_t y = pixel / patch->x.length, x = pixel % patch->x.length;
            const struct product product = {
                .a = call->in[WEIGHT].data + tap_at(layer, patch),
                .b = outputs + (output_at(layer, 0, patch) + y * out.y + x * out.x) * rows,
                .c = inputs + (input_at(layer, 0, patch) + (y * in.y + x * in.x) * stride) * rows,
                .rows = {NO_AXIS, NO_AXIS, {layer->inputs, .a = taps.channel, .c = rows}},
                .depth = {{patch->y.terms, .a = stride * taps.y, .b = -out.y * rows},
                          {patch->x.terms, .a = stride * taps.x, .b = -out.x * rows},
                          {layer->outputs, .a = 1, .b = rows}},
                .columns = rows};
            call->kernels->multiply(call->kernels, &product);
        }
    }
    call->ops->transpose(call->in[INPUT].gradient, in.row, inputs, rows, in.row, rows);
    if (call->in[INPUT].gradient_addend || call->in[INPUT].relu_output)
        call->ops->activate_backward(RELU, call->in[INPUT].gradient, call->in[INPUT].gradient,
                                     call->in[INPUT].gradient_addend, call->in[INPUT].relu_output,
                                     rows * in.row);
}

static void backward(const void *state, const struct call *call) {
    const struct convolution *layer = state;
    const int64_t images = call->rows * layer->images, channels = layer->groups * layer->outputs;

    /* Only input_gradient can skip the zeros in the output's gradient, so it is worth a larger transpose. */
    const bool weights_are_larger = 2 * images * (layer->in.row + layer->out.row) < layer->taps.row;
    const bool across_rows =
        weights_are_larger && layer->groups == 1 && (images >= ROWS_TO_FILL_A_VECTOR || layer->pixels == 1);
    const bool by_blocks = call->in[INPUT].gradient && !across_rows;
    if (by_blocks)
        filter_transpose(call, call->scratch, layer->taps.row / layer->taps.x, layer->inputs, channels);
    if (call->in[INPUT].gradient && across_rows)
        input_gradient_across_rows(layer, call);
    for (int64_t first = 0, rows = 0; first < images; first += rows) {
        rows = next_block_size(images - first, layer->block);
        if (call->in[WEIGHT].gradient)
            weight_gradient(layer, call, first, rows);
        filter_bias_gradient(call, first * layer->pixels, rows * layer->pixels, channels);
        if (by_blocks)
            input_gradient(layer, call, first, rows);
    }
}

static struct strides strides_of(struct image image) {
    if (image.planar)
        return (struct strides){image_floats(image), image.width, 1, image.height * image.width};
    return (struct strides){image_floats(image), image.width * image.channels, image.channels, 1};
}

static void find_patches(const struct graph *graph, struct convolution *layer, const struct conv_axis *y,
                         const struct conv_axis *x, enum conv_pass pass) {
    const int64_t down = bands_find(y, pass, NULL), across = bands_find(x, pass, NULL);
    const sspfw_host *host = &graph->instance->host;
    struct band *bands = host->allocate(host, (uint64_t)(down + across), sizeof(struct band));
    layer->patches[pass] = host->allocate(host, (uint64_t)(down * across), sizeof(struct patch));
    if (!bands || !layer->patches[pass])
        return;
    bands_find(y, pass, bands);
    bands_find(x, pass, bands + down);
    layer->patch_count[pass] = down * across;
    for (int64_t i = 0; i < down * across; i++)
        layer->patches[pass][i] = (struct patch){bands[i / across], bands[down + i % across]};
}

struct value *direct_append(struct graph *graph, const struct filter *filter, sspfw_node shape) {
    static const struct operation_kind kind = {.forward = forward,
                                               .backward = backward,
                                               .size = sizeof(struct convolution),
                                               .reads_inputs = true,
                                               .fuses_relu = true,
                                               .fuses_add = true,
                                               .completes_gradient = true};
    struct operation *operation = operation_append(graph, &kind, shape, filter->operands, 3);
    struct convolution *layer = operation->state;
    const struct image in = filter->in, out = filter->out;
    const int64_t tap = in.channels / filter->groups * out.channels,
                  weights = filter->kernel * filter->kernel * tap;
    *layer = (struct convolution){.groups = filter->groups,
                                  .inputs = in.channels / filter->groups,
                                  .outputs = out.channels / filter->groups,
                                  .stride = filter->stride,
                                  .pixels = out.height * out.width,
                                  .in = strides_of(in),
                                  .out = strides_of(out),
                                  .taps = {weights, filter->kernel * tap, tap, out.channels},
                                  .images = filter->images};

    /* Each block reads all the weights, so large ones call for large blocks. */
    layer->block = MAX(MAX(weights, BLOCK_FLOATS) / (layer->in.row + layer->out.row), 1);
    if (filter->operands[INPUT]->needs_gradient && graph->public.setup->training)
        operation->scratch_floats = weights;
    const struct conv_axis y = {in.height, out.height, filter->kernel, filter->stride, filter->padding};
    const struct conv_axis x = {in.width, out.width, filter->kernel, filter->stride, filter->padding};
    for (enum conv_pass pass = 0; pass < CONV_PASSES; pass++)
        find_patches(graph, layer, &y, &x, pass);
    return operation->output;
}
