/* 3 x 3 convolutions by Winograd's method: 36 multiplications for a tile of 4 x 4 outputs, in place of 144.
 *
 * Inputs and weights are transformed to 36 points. At each point the convolution is then a plain product of
 * [tiles][in] and [in][out], and the results are transformed back. The backward pass is the transpose of each
 * stage.
 */
#include "core/graph/operators/convolution.h"

#include <string.h>

enum {
    /* Tiles go in blocks whose points stay in the second-level cache. Each block reads all the weights'
     * points, so it is never very small. */
    BLOCK_FLOATS = 65536,
    MIN_BLOCK_TILES = 36,

    /* Outside these limits, the transforms cost more than they save. */
    MIN_TILES = 4,                /* in an image */
    MIN_TILE_OUTPUTS = 12,        /* outputs, on average */
    MAX_CHANNEL_PAIRS = 256 * 256 /* of an input and an output channel */
};

struct winograd {
    struct tiling in, out, taps;
    int64_t tiles, block; /* tiles in an image, and tiles in a block */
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
static void multiply_points(const struct winograd *layer, const struct call *call, const struct tiling *to,
                            float *c, const struct tiling *from, const float *a) {
    const struct product product = {
        .a = a,
        .b = split_scratch(layer, call->scratch).taps,
        .c = c,
        .rows = {NO_AXIS, NO_AXIS, {to->count, .a = from->channels, .c = to->channels}},
        .depth = {NO_AXIS, NO_AXIS, {from->channels, .a = 1, .b = to->channels}},
        .columns = to->channels,
        .repeats = {TILE_POINTS - 1, from->point_stride, layer->taps.point_stride, to->point_stride}};
    call->kernels->multiply(call->kernels, &product);
}

static void forward(const void *state, const struct call *call) {
    const struct winograd *layer = state;
    const struct winograd_buffers buffers = split_scratch(layer, call->scratch);
    call->ops->to_winograd(&layer->taps, buffers.taps, call->in[WEIGHT].data);
    for (int64_t first = 0, count = 0; first < call->rows * layer->tiles; first += count) {
        count = next_block_size(call->rows * layer->tiles - first, layer->block);
        struct tiling in = tile_range(layer->in, first, count), out = tile_range(layer->out, first, count);
        out.bias = call->in[BIAS].data;
        out.relu = call->operation->relu;
        call->ops->to_winograd(&in, buffers.in, call->in[INPUT].data);
        multiply_points(layer, call, &out, buffers.out, &in, buffers.in);
        call->ops->from_winograd(&out, call->output, buffers.out);
    }
}

static void weight_gradient(const struct winograd *layer, const struct call *call, const struct tiling *in,
                            const struct tiling *out) {
    const struct winograd_buffers buffers = split_scratch(layer, call->scratch);
    call->ops->to_winograd(in, buffers.in, call->in[INPUT].data);
    const struct product product = {
        .a = buffers.in,
        .b = buffers.out,
        .c = buffers.tap_gradient,
        .rows = {NO_AXIS, NO_AXIS, {in->channels, .a = 1, .c = out->channels}},
        .depth = {NO_AXIS, NO_AXIS, {in->count, .a = in->channels, .b = out->channels}},
        .columns = out->channels,
        .repeats = {TILE_POINTS - 1, in->point_stride, out->point_stride, layer->taps.point_stride},
        .addend = in->first > 0 ? buffers.tap_gradient : NULL};
    call->kernels->multiply(call->kernels, &product);
}

/* Input windows overlap, so an image is zeroed before its first tile and finished after its last. */
static void input_gradient(const struct winograd *layer, const struct call *call, const struct tiling *in,
                           const struct tiling *out) {
    const struct winograd_buffers buffers = split_scratch(layer, call->scratch);
    const int64_t image = in->channels * in->height * in->width, tiles = layer->tiles,
                  end = in->first + in->count;
    for (int64_t row = (in->first + tiles - 1) / tiles; row * tiles < end; row++)
        memset(call->in[INPUT].gradient + row * image, 0, (size_t)image * sizeof(float));
    multiply_points(layer, call, in, buffers.in, out, buffers.out);
    call->ops->from_winograd(in, call->in[INPUT].gradient, buffers.in);
    const int64_t start = in->first / tiles * image;
    float *finished = call->in[INPUT].gradient + start;
    if (call->in[INPUT].gradient_addend || call->in[INPUT].relu_output)
        call->ops->activate_backward(RELU, finished, finished,
                                     call->in[INPUT].gradient_addend ? call->in[INPUT].gradient_addend + start
                                                                     : NULL,
                                     call->in[INPUT].relu_output ? call->in[INPUT].relu_output + start : NULL,
                                     end / tiles * image - start);
}

static void backward(const void *state, const struct call *call) {
    const struct winograd *layer = state;
    const struct winograd_buffers buffers = split_scratch(layer, call->scratch);
    const int64_t pixels = layer->out.height * layer->out.width;
    if (call->in[INPUT].gradient) {
        float *transposed = buffers.tap_gradient; /* not yet in use */
        filter_transpose(call, transposed, 9, layer->in.channels, layer->out.channels);
        call->ops->to_winograd(&layer->taps, buffers.taps, transposed);
    }
    for (int64_t first = 0, count = 0; first < call->rows * layer->tiles; first += count) {
        count = next_block_size(call->rows * layer->tiles - first, layer->block);
        const struct tiling in = tile_range(layer->in, first, count),
                            out = tile_range(layer->out, first, count);
        call->ops->to_winograd(&out, buffers.out, call->output_gradient);
        if (call->in[WEIGHT].gradient)
            weight_gradient(layer, call, &in, &out);
        if (call->in[INPUT].gradient)
            input_gradient(layer, call, &in, &out);

        /* The images that this block finishes are still in the cache. */
        const int64_t from = first / layer->tiles * pixels, to = (first + count) / layer->tiles * pixels;
        filter_bias_gradient(call, from, to - from, layer->out.channels);
    }
    if (call->in[WEIGHT].gradient)
        call->ops->from_winograd(&layer->taps, call->in[WEIGHT].gradient, buffers.tap_gradient);
}

static int64_t tiles_along(int64_t pixels) {
    return (pixels + TILE_SIDE - 1) / TILE_SIDE;
}

bool winograd_applies(const struct filter *filter) {
    const struct image in = filter->in, out = filter->out;
    const int64_t tiles = tiles_along(out.height) * tiles_along(out.width);
    return filter->kernel == 3 && filter->stride == 1 && filter->padding < 3 && filter->groups == 1 &&
           !in.planar && in.channels % TILE_CHANNELS == 0 && out.channels % TILE_CHANNELS == 0 &&
           in.channels * out.channels <= MAX_CHANNEL_PAIRS && tiles >= MIN_TILES &&
           out.height * out.width >= MIN_TILE_OUTPUTS * tiles;
}

/* Planes lie an odd number of cache lines apart, which spreads the 36 over the cache's sets. */
static struct tiling make_tiling(enum tile_kind kind, struct image image, struct image out, int64_t padding,
                                 int64_t block) {
    return (struct tiling){.kind = kind,
                           .channels = image.channels,
                           .height = image.height,
                           .width = image.width,
                           .padding = padding,
                           .tiles_down = tiles_along(out.height),
                           .tiles_across = tiles_along(out.width),
                           .count = block,
                           .point_stride = block * image.channels | TILE_CHANNELS};
}

struct value *winograd_append(struct graph *graph, const struct filter *filter, sspfw_node shape) {
    static const struct operation_kind kind = {.forward = forward,
                                               .backward = backward,
                                               .size = sizeof(struct winograd),
                                               .reads_inputs = true,
                                               .fuses_relu = true,
                                               .completes_gradient = true};
    struct operation *operation = operation_append(graph, &kind, shape, filter->operands, 3);
    const struct image in = filter->in, out = filter->out, taps = {in.channels * out.channels, 3, 3, false};
    const int64_t block = MAX(BLOCK_FLOATS / TILE_POINTS / (in.channels + out.channels), MIN_BLOCK_TILES);
    struct winograd *layer = operation->state;
    *layer = (struct winograd){.in = make_tiling(INPUT_TILE, in, out, filter->padding, block),
                               .out = make_tiling(OUTPUT_TILE, out, out, 0, block),
                               .taps = make_tiling(WEIGHT_TILE, taps, taps, 0, 1),
                               .tiles = tiles_along(out.height) * tiles_along(out.width),
                               .block = block};
    operation->scratch_floats =
        TILE_POINTS * (layer->in.point_stride + layer->out.point_stride + 2 * layer->taps.point_stride);
    return operation->output;
}
