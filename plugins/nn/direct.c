/* Convolutions as products read straight from the images, and dense layers as the case of one pixel. */
#include "plugins/nn/bands.h"
#include "plugins/nn/filter.h"

enum {
    /* Rows go in groups whose inputs and outputs stay in the second-level cache from one band to the next. */
    GROUP_FLOATS = 65536,

    /* A batch with fewer rows would leave most of a vector empty, were its rows the columns. */
    ROWS_TO_FILL_A_VECTOR = 16
};

/* Floats from one to the next. */
typedef struct {
    int64_t row, y, x, channel;
} strides;

/* A band of each side. */
typedef struct {
    band y, x;
} patch;

typedef struct {
    int64_t inputs, outputs, stride; /* the first two are channels */
    strides in, out, taps;           /* taps.row is the number of weights */
    filter_tensors tensors;
    int64_t group;
    patch *patches[BAND_KINDS];
    int64_t patch_count[BAND_KINDS];
} convolution;

#define EACH_PATCH(at, layer, pass)                                                                          \
    for (const patch *(at) = (layer)->patches[pass];                                                         \
         (at) < (layer)->patches[pass] + (layer)->patch_count[pass]; (at)++)

static int64_t input_at(const convolution *layer, int64_t row, const patch *at) {
    return row * layer->in.row + at->y.input * layer->in.y + at->x.input * layer->in.x;
}

static int64_t output_at(const convolution *layer, int64_t row, const patch *at) {
    return row * layer->out.row + at->y.output * layer->out.y + at->x.output * layer->out.x;
}

static int64_t tap_at(const convolution *layer, const patch *at) {
    return at->y.tap * layer->taps.y + at->x.tap * layer->taps.x;
}

static void forward(const step *self, const flow *now) {
    const convolution *layer = self->state;
    const strides in = layer->in, out = layer->out, taps = layer->taps;
    for (int64_t first = 0, rows = 0; first < now->rows; first += rows) {
        rows = next_share(now->rows - first, layer->group);
        EACH_PATCH(at, layer, FOR_OUTPUTS) {
            const product job = {.a = now->input + input_at(layer, first, at),
                                 .b = now->pass->weights + layer->tensors.weight + tap_at(layer, at),
                                 .c = now->output + output_at(layer, first, at),
                                 .rows = {{rows, .a = in.row, .c = out.row},
                                          {at->y.members, .a = layer->stride * in.y, .c = out.y},
                                          {at->x.members, .a = layer->stride * in.x, .c = out.x}},
                                 .depth = {{at->y.terms, .a = in.y, .b = taps.y},
                                           {at->x.terms, .a = in.x, .b = taps.x},
                                           {layer->inputs, .a = in.channel, .b = taps.channel}},
                                 .columns = layer->outputs,
                                 .bias = layer->tensors.has_bias ? now->pass->weights + layer->tensors.bias
                                                                 : NULL,
                                 .relu = self->relu};
            now->table->multiply(now->table, &job);
        }
    }
}

static void weight_gradient(const convolution *layer, const flow *now, int64_t first, int64_t rows) {
    const strides in = layer->in, out = layer->out, taps = layer->taps;
    EACH_PATCH(at, layer, FOR_TAPS) {
        float *gradient = now->pass->gradient + layer->tensors.weight + tap_at(layer, at);
        const product job = {.a = now->input + input_at(layer, first, at),
                             .b = now->output_gradient + output_at(layer, first, at),
                             .c = gradient,
                             .rows = {{at->y.members, .a = in.y, .c = taps.y},
                                      {at->x.members, .a = in.x, .c = taps.x},
                                      {layer->inputs, .a = in.channel, .c = taps.channel}},
                             .depth = {{rows, .a = in.row, .b = out.row},
                                       {at->y.terms, .a = layer->stride * in.y, .b = out.y},
                                       {at->x.terms, .a = layer->stride * in.x, .b = out.x}},
                             .columns = layer->outputs,
                             .addend = first > 0 ? gradient : NULL};
        now->table->multiply(now->table, &job);
    }
}

/* The scratch holds the weights as [tap y][tap x][out][in]. */
static void input_gradient(const convolution *layer, const flow *now, int64_t first, int64_t rows) {
    const strides in = layer->in, out = layer->out, taps = layer->taps;
    EACH_PATCH(at, layer, FOR_INPUTS) {
        const int64_t start = input_at(layer, first, at);
        const product job = {.a = now->output_gradient + output_at(layer, first, at),
                             .b = now->scratch + tap_at(layer, at),
                             .c = now->input_gradient + start,
                             .rows = {{rows, .a = out.row, .c = in.row},
                                      {at->y.members, .a = out.y, .c = layer->stride * in.y},
                                      {at->x.members, .a = out.x, .c = layer->stride * in.x}},
                             .depth = {{at->y.terms, .a = -out.y, .b = layer->stride * taps.y},
                                       {at->x.terms, .a = -out.x, .b = layer->stride * taps.x},
                                       {layer->outputs, .a = 1, .b = layer->inputs}},
                             .columns = layer->inputs,
                             .addend = now->carried ? now->carried + start : NULL,
                             .gate = now->gate ? now->gate + start : NULL};
        now->table->multiply(now->table, &job);
    }
}

/* The same with the batch's rows as the columns, which transposes the two gradients and not the weights. */
static void input_gradient_across_rows(const convolution *layer, const flow *now) {
    const strides in = layer->in, out = layer->out, taps = layer->taps;
    const map_kernels *maps = now->table->maps;
    const int64_t rows = now->rows, stride = layer->stride;
    float *outputs = now->scratch, *inputs = outputs + rows * out.row;
    maps->transpose(outputs, now->output_gradient, rows, out.row);
    EACH_PATCH(at, layer, FOR_INPUTS) {
        for (int64_t pixel = 0; pixel < at->y.members * at->x.members; pixel++) {
            const int64_t y = pixel / at->x.members, x = pixel % at->x.members;
            const product job = {.a = now->pass->weights + layer->tensors.weight + tap_at(layer, at),
                                 .b = outputs + (output_at(layer, 0, at) + y * out.y + x * out.x) * rows,
                                 .c = inputs +
                                      (input_at(layer, 0, at) + (y * in.y + x * in.x) * stride) * rows,
                                 .rows = {ONCE, ONCE, {layer->inputs, .a = taps.channel, .c = rows}},
                                 .depth = {{at->y.terms, .a = stride * taps.y, .b = -out.y * rows},
                                           {at->x.terms, .a = stride * taps.x, .b = -out.x * rows},
                                           {layer->outputs, .a = 1, .b = rows}},
                                 .columns = rows};
            now->table->multiply(now->table, &job);
        }
    }
    maps->transpose(now->input_gradient, inputs, in.row, rows);
    if (now->carried || now->gate)
        maps->slope(RELU, now->input_gradient, now->input_gradient, now->carried, now->gate, rows * in.row);
}

static void backward(const step *self, const flow *now) {
    const convolution *layer = self->state;
    const int64_t pixels = self->out.height * self->out.width;
    const bool weights_are_larger = now->rows * (layer->in.row + layer->out.row) < layer->taps.row;
    const bool across_rows = weights_are_larger && (now->rows >= ROWS_TO_FILL_A_VECTOR || pixels == 1);
    const bool by_groups = now->input_gradient && !across_rows;
    if (by_groups)
        filter_transpose(now, now->scratch, &layer->tensors, layer->taps.row / layer->taps.x, layer->inputs,
                         layer->outputs);
    if (now->input_gradient && across_rows)
        input_gradient_across_rows(layer, now);
    for (int64_t first = 0, rows = 0; first < now->rows; first += rows) {
        rows = next_share(now->rows - first, layer->group);
        weight_gradient(layer, now, first, rows);
        filter_bias_gradient(now, &layer->tensors, first * pixels, rows * pixels, layer->outputs);
        if (by_groups)
            input_gradient(layer, now, first, rows);
    }
}

static const step_kind kind = {.forward = forward,
                               .backward = backward,
                               .size = sizeof(convolution),
                               .has_weights = true,
                               .fuses_relu = true,
                               .fuses_gate = true};

static strides strides_of(shape form) {
    if (form.planar)
        return (strides){shape_floats(form), form.width, 1, form.height * form.width};
    return (strides){shape_floats(form), form.width * form.channels, form.channels, 1};
}

static bool find_patches(const network *net, convolution *layer, const side *y, const side *x,
                         band_kind pass) {
    const int64_t down = bands_find(y, pass, NULL), across = bands_find(x, pass, NULL);
    band *bands = network_memory(net, down + across, sizeof(band));
    layer->patches[pass] = network_memory(net, down * across, sizeof(patch));
    if (!bands || !layer->patches[pass])
        return false;
    bands_find(y, pass, bands);
    bands_find(x, pass, bands + down);
    layer->patch_count[pass] = down * across;
    for (int64_t i = 0; i < down * across; i++)
        layer->patches[pass][i] = (patch){bands[i / across], bands[down + i % across]};
    return true;
}

bool direct_add(network *net, shape in, shape out, filter spec, filter_tensors tensors) {
    const step *made = network_add(net, &kind, out);
    if (!made)
        return false;
    convolution *layer = made->state;
    const int64_t tap = in.channels * spec.out, weights = spec.kernel * spec.kernel * tap;
    *layer = (convolution){.inputs = in.channels,
                           .outputs = spec.out,
                           .stride = spec.stride,
                           .in = strides_of(in),
                           .out = strides_of(out),
                           .taps = {weights, spec.kernel * tap, tap, spec.out},
                           .tensors = tensors};

    /* Each group reads all the weights, so large ones call for large groups. */
    const int64_t group =
        (weights > GROUP_FLOATS ? weights : GROUP_FLOATS) / (layer->in.row + layer->out.row);
    layer->group = group > 0 ? group : 1;
    if (made->source->learns && net->setup->training)
        network_need_scratch(net, weights);
    const side y = {in.height, out.height, spec.kernel, spec.stride, spec.padding};
    const side x = {in.width, out.width, spec.kernel, spec.stride, spec.padding};
    return find_patches(net, layer, &y, &x, FOR_OUTPUTS) && find_patches(net, layer, &y, &x, FOR_TAPS) &&
           find_patches(net, layer, &y, &x, FOR_INPUTS);
}
