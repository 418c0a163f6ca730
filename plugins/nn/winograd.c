/* 3 x 3 convolutions by Winograd's method: 36 multiplications for a tile of 4 x 4 outputs, in place of 144.
 *
 * Inputs and weights are transformed to 36 points. At each point the convolution is then a plain product of
 * [tiles][in] and [in][out], and the results are transformed back. The backward pass is the transpose of each
 * stage.
 */
#include "plugins/nn/filter.h"

#include <string.h>

enum {
    /* Tiles go in groups whose points stay in the second-level cache. Each group reads all the weights'
     * points, so it is never very small. */
    GROUP_FLOATS = 65536,
    MIN_GROUP_TILES = 36,

    /* Outside these limits, the transforms cost more than they save. */
    MIN_TILES = 4,                /* in an image */
    MIN_TILE_OUTPUTS = 12,        /* outputs, on average */
    MAX_CHANNEL_PAIRS = 256 * 256 /* of an input and an output channel */
};

struct winograd {
    struct filter_tensors tensors;
    struct tiling in, out, taps;
    int64_t tiles, group; /* tiles in an image, and tiles in a group */
};

/* The parts of the scratch memory. Each has a plane for each of the 36 points. */
struct winograd_buffers {
    float *in, *out, *taps, *tap_gradient;
};

static struct winograd_buffers split_scratch(const struct winograd *layer, float *scratch) {
    float *out = scratch + TILE_POINTS * layer->in.point_stride,
          *taps = out + TILE_POINTS * layer->out.point_stride;
    return (struct winograd_buffers){scratch, out, taps, taps + TILE_POINTS * layer->taps.point_stride};
}

static struct tiling tile_range(struct tiling tiling, int64_t first, int64_t count) {
    tiling.first = first;
    tiling.count = count;
    return tiling;
}

/* At each point, [tiles][from's channels] times the weights gives [tiles][to's channels]. */
static void multiply_points(const struct winograd *layer, const struct step_args *args,
                            const struct tiling *to, float *c, const struct tiling *from, const float *a) {
    const struct product product = {
        .a = a,
        .b = split_scratch(layer, args->scratch).taps,
        .c = c,
        .rows = {NO_AXIS, NO_AXIS, {to->count, .a = from->channels, .c = to->channels}},
        .depth = {NO_AXIS, NO_AXIS, {from->channels, .a = 1, .b = to->channels}},
        .columns = to->channels,
        .repeats = {TILE_POINTS - 1, from->point_stride, layer->taps.point_stride, to->point_stride}};
    args->kernels->multiply(args->kernels, &product);
}

static void forward(const struct step *step, const struct step_args *args) {
    const struct winograd *layer = step->state;
    const struct winograd_buffers buffers = split_scratch(layer, args->scratch);
    args->ops->to_winograd(&layer->taps, buffers.taps, args->pass->weights + layer->tensors.weight);
    for (int64_t first = 0, count = 0; first < args->rows * layer->tiles; first += count) {
        count = next_block_size(args->rows * layer->tiles - first, layer->group);
        struct tiling in = tile_range(layer->in, first, count), out = tile_range(layer->out, first, count);
        out.bias = layer->tensors.has_bias ? args->pass->weights + layer->tensors.bias : NULL;
        out.relu = step->relu;
        args->ops->to_winograd(&in, buffers.in, args->input);
        multiply_points(layer, args, &out, buffers.out, &in, buffers.in);
        args->ops->from_winograd(&out, args->output, buffers.out);
    }
}

static void weight_gradient(const struct winograd *layer, const struct step_args *args,
                            const struct tiling *in, const struct tiling *out) {
    const struct winograd_buffers buffers = split_scratch(layer, args->scratch);
    args->ops->to_winograd(in, buffers.in, args->input);
    const struct product product = {
        .a = buffers.in,
        .b = buffers.out,
        .c = buffers.tap_gradient,
        .rows = {NO_AXIS, NO_AXIS, {in->channels, .a = 1, .c = out->channels}},
        .depth = {NO_AXIS, NO_AXIS, {in->count, .a = in->channels, .b = out->channels}},
        .columns = out->channels,
        .repeats = {TILE_POINTS - 1, in->point_stride, out->point_stride, layer->taps.point_stride},
        .addend = in->first > 0 ? buffers.tap_gradient : NULL};
    args->kernels->multiply(args->kernels, &product);
}

/* Input windows overlap, so an image is zeroed before its first tile and finished after its last. */
static void input_gradient(const struct step *step, const struct step_args *args, const struct tiling *in,
                           const struct tiling *out) {
    const struct winograd *layer = step->state;
    const struct winograd_buffers buffers = split_scratch(layer, args->scratch);
    const int64_t image = shape_floats(step->in), tiles = layer->tiles, end = in->first + in->count;
    for (int64_t row = (in->first + tiles - 1) / tiles; row * tiles < end; row++)
        memset(args->input_gradient + row * image, 0, (size_t)image * sizeof(float));
    multiply_points(layer, args, in, buffers.in, out, buffers.out);
    args->ops->from_winograd(in, args->input_gradient, buffers.in);
    const int64_t start = in->first / tiles * image;
    float *finished = args->input_gradient + start;
    if (args->gradient_addend || args->relu_output)
        args->ops->activate_backward(
            RELU, finished, finished, args->gradient_addend ? args->gradient_addend + start : NULL,
            args->relu_output ? args->relu_output + start : NULL, end / tiles * image - start);
}

static void backward(const struct step *step, const struct step_args *args) {
    const struct winograd *layer = step->state;
    const struct winograd_buffers buffers = split_scratch(layer, args->scratch);
    const int64_t pixels = step->out.height * step->out.width;
    if (args->input_gradient) {
        float *transposed = buffers.tap_gradient; /* not yet in use */
        filter_transpose(args, transposed, &layer->tensors, 9, layer->in.channels, layer->out.channels);
        args->ops->to_winograd(&layer->taps, buffers.taps, transposed);
    }
    for (int64_t first = 0, count = 0; first < args->rows * layer->tiles; first += count) {
        count = next_block_size(args->rows * layer->tiles - first, layer->group);
        const struct tiling in = tile_range(layer->in, first, count),
                            out = tile_range(layer->out, first, count);
        args->ops->to_winograd(&out, buffers.out, args->output_gradient);
        weight_gradient(layer, args, &in, &out);
        if (args->input_gradient)
            input_gradient(step, args, &in, &out);

        /* The images that this group finishes are still in the cache. */
        const int64_t from = first / layer->tiles * pixels, to = (first + count) / layer->tiles * pixels;
        filter_bias_gradient(args, &layer->tensors, from, to - from, step->out.channels);
    }
    args->ops->from_winograd(&layer->taps, args->pass->gradient + layer->tensors.weight,
                             buffers.tap_gradient);
}

static int64_t tiles_along(int64_t pixels) {
    return (pixels + TILE_SIDE - 1) / TILE_SIDE;
}

bool winograd_applies(struct shape in, struct shape out, struct filter filter) {
    const int64_t tiles = tiles_along(out.height) * tiles_along(out.width);
    return filter.kernel == 3 && filter.stride == 1 && filter.padding < 3 && !in.planar &&
           in.channels % TILE_CHANNELS == 0 && out.channels % TILE_CHANNELS == 0 &&
           in.channels * out.channels <= MAX_CHANNEL_PAIRS && tiles >= MIN_TILES &&
           out.height * out.width >= MIN_TILE_OUTPUTS * tiles;
}

/* Planes lie an odd number of cache lines apart, which spreads the 36 over the cache's sets. */
static struct tiling make_tiling(enum tile_kind kind, struct shape shape, struct shape out, int64_t padding,
                                 int64_t group) {
    return (struct tiling){.kind = kind,
                           .channels = shape.channels,
                           .height = shape.height,
                           .width = shape.width,
                           .padding = padding,
                           .tiles_down = tiles_along(out.height),
                           .tiles_across = tiles_along(out.width),
                           .count = group,
                           .point_stride = group * shape.channels | TILE_CHANNELS};
}

bool winograd_add(struct network *net, struct shape out, int64_t padding, struct filter_tensors tensors) {
    static const struct step_kind kind = {.forward = forward,
                                          .backward = backward,
                                          .size = sizeof(struct winograd),
                                          .has_weights = true,
                                          .fuses_relu = true,
                                          .fuses_relu_backward = true};
    const struct step *step = network_add(net, &kind, out);
    if (!step)
        return false;
    const int64_t group =
        MAX(GROUP_FLOATS / TILE_POINTS / (step->in.channels + out.channels), MIN_GROUP_TILES);
    const struct shape taps = {.channels = step->in.channels * out.channels, .height = 3, .width = 3};
    struct winograd *layer = step->state;
    *layer = (struct winograd){.tensors = tensors,
                               .in = make_tiling(INPUT_TILE, step->in, out, padding, group),
                               .out = make_tiling(OUTPUT_TILE, out, out, 0, group),
                               .taps = make_tiling(WEIGHT_TILE, taps, taps, 0, 1),
                               .tiles = tiles_along(out.height) * tiles_along(out.width),
                               .group = group};
    network_reserve_scratch(
        net, TILE_POINTS * (layer->in.point_stride + layer->out.point_stride + 2 * layer->taps.point_stride));
    return true;
}
