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
    FEWEST_IN_GROUP = 36,

    /* Below these, or above this, the transforms cost more than they save. */
    FEWEST_TILES = 4,      /* in an image */
    FEWEST_IN_TILE = 12,   /* outputs, on average */
    MOST_PAIRS = 256 * 256 /* of an input and an output channel */
};

typedef struct {
    filter_tensors tensors;
    tiling in, out, taps;
    int64_t tiles, group; /* in an image, and at a time */
} winograd;

/* The scratch memory. Each is 36 planes. */
typedef struct {
    float *in, *out, *taps, *tap_gradient;
} points;

static points points_of(const winograd *layer, float *scratch) {
    float *out = scratch + TILE_POINTS * layer->in.plane, *taps = out + TILE_POINTS * layer->out.plane;
    return (points){scratch, out, taps, taps + TILE_POINTS * layer->taps.plane};
}

static tiling some_tiles(tiling all, int64_t first, int64_t count) {
    all.first = first;
    all.count = count;
    return all;
}

/* At each point, [tiles][from's channels] times the weights gives [tiles][to's channels]. */
static void multiply_points(const winograd *layer, const flow *now, const tiling *to, float *c,
                            const tiling *from, const float *a) {
    const product job = {.a = a,
                         .b = points_of(layer, now->scratch).taps,
                         .c = c,
                         .rows = {ONCE, ONCE, {to->count, .a = from->channels, .c = to->channels}},
                         .depth = {ONCE, ONCE, {from->channels, .a = 1, .b = to->channels}},
                         .columns = to->channels,
                         .repeats = {TILE_POINTS - 1, from->plane, layer->taps.plane, to->plane}};
    now->table->multiply(now->table, &job);
}

static void forward(const step *self, const flow *now) {
    const winograd *layer = self->state;
    const map_kernels *maps = now->table->maps;
    const points at = points_of(layer, now->scratch);
    maps->to_points(&layer->taps, at.taps, now->pass->weights + layer->tensors.weight);
    for (int64_t first = 0, count = 0; first < now->rows * layer->tiles; first += count) {
        count = next_share(now->rows * layer->tiles - first, layer->group);
        tiling in = some_tiles(layer->in, first, count), out = some_tiles(layer->out, first, count);
        out.bias = layer->tensors.has_bias ? now->pass->weights + layer->tensors.bias : NULL;
        out.relu = self->relu;
        maps->to_points(&in, at.in, now->input);
        multiply_points(layer, now, &out, at.out, &in, at.in);
        maps->from_points(&out, now->output, at.out);
    }
}

static void weight_gradient(const winograd *layer, const flow *now, const tiling *in, const tiling *out) {
    const points at = points_of(layer, now->scratch);
    now->table->maps->to_points(in, at.in, now->input);
    const product job = {.a = at.in,
                         .b = at.out,
                         .c = at.tap_gradient,
                         .rows = {ONCE, ONCE, {in->channels, .a = 1, .c = out->channels}},
                         .depth = {ONCE, ONCE, {in->count, .a = in->channels, .b = out->channels}},
                         .columns = out->channels,
                         .repeats = {TILE_POINTS - 1, in->plane, out->plane, layer->taps.plane},
                         .addend = in->first > 0 ? at.tap_gradient : NULL};
    now->table->multiply(now->table, &job);
}

/* Squares of inputs overlap. So an image is cleared before its first tile, and finished after its last. */
static void input_gradient(const step *self, const flow *now, const tiling *in, const tiling *out) {
    const winograd *layer = self->state;
    const points at = points_of(layer, now->scratch);
    const int64_t image = shape_floats(self->in), tiles = layer->tiles, end = in->first + in->count;
    for (int64_t row = (in->first + tiles - 1) / tiles; row * tiles < end; row++)
        memset(now->input_gradient + row * image, 0, (size_t)image * sizeof(float));
    multiply_points(layer, now, in, at.in, out, at.out);
    now->table->maps->from_points(in, now->input_gradient, at.in);
    const int64_t start = in->first / tiles * image;
    float *finished = now->input_gradient + start;
    if (now->carried || now->gate)
        now->table->maps->slope(RELU, finished, finished, now->carried ? now->carried + start : NULL,
                                now->gate ? now->gate + start : NULL, end / tiles * image - start);
}

static void backward(const step *self, const flow *now) {
    const winograd *layer = self->state;
    const map_kernels *maps = now->table->maps;
    const points at = points_of(layer, now->scratch);
    const int64_t pixels = self->out.height * self->out.width;
    if (now->input_gradient) {
        float *turned = at.tap_gradient; /* free as yet */
        filter_transpose(now, turned, &layer->tensors, 9, layer->in.channels, layer->out.channels);
        maps->to_points(&layer->taps, at.taps, turned);
    }
    for (int64_t first = 0, count = 0; first < now->rows * layer->tiles; first += count) {
        count = next_share(now->rows * layer->tiles - first, layer->group);
        const tiling in = some_tiles(layer->in, first, count), out = some_tiles(layer->out, first, count);
        maps->to_points(&out, at.out, now->output_gradient);
        weight_gradient(layer, now, &in, &out);
        if (now->input_gradient)
            input_gradient(self, now, &in, &out);

        /* The images that this group finishes are still in the cache. */
        const int64_t from = first / layer->tiles * pixels, to = (first + count) / layer->tiles * pixels;
        filter_bias_gradient(now, &layer->tensors, from, to - from, self->out.channels);
    }
    maps->from_points(&layer->taps, now->pass->gradient + layer->tensors.weight, at.tap_gradient);
}

static int64_t tiles_along(int64_t pixels) {
    return (pixels + TILE_SIDE - 1) / TILE_SIDE;
}

bool winograd_suits(shape in, shape out, filter spec) {
    const int64_t tiles = tiles_along(out.height) * tiles_along(out.width);
    return spec.kernel == 3 && spec.stride == 1 && spec.padding < 3 && !in.planar &&
           in.channels % TILE_CHANNELS == 0 && out.channels % TILE_CHANNELS == 0 &&
           in.channels * out.channels <= MOST_PAIRS && tiles >= FEWEST_TILES &&
           out.height * out.width >= FEWEST_IN_TILE * tiles;
}

/* Planes lie an odd number of cache lines apart, which spreads the 36 over the cache's sets. */
static tiling tile(tile_role role, shape form, shape out, int64_t padding, int64_t group) {
    return (tiling){.role = role,
                    .channels = form.channels,
                    .height = form.height,
                    .width = form.width,
                    .padding = padding,
                    .down = tiles_along(out.height),
                    .across = tiles_along(out.width),
                    .count = group,
                    .plane = group * form.channels | TILE_CHANNELS};
}

bool winograd_add(network *net, shape out, int64_t padding, filter_tensors tensors) {
    static const step_kind kind = {.forward = forward,
                                   .backward = backward,
                                   .size = sizeof(winograd),
                                   .has_weights = true,
                                   .fuses_relu = true,
                                   .fuses_gate = true};
    const step *made = network_add(net, &kind, out);
    if (!made)
        return false;
    const int64_t fitting = GROUP_FLOATS / TILE_POINTS / (made->in.channels + out.channels);
    const int64_t group = fitting > FEWEST_IN_GROUP ? fitting : FEWEST_IN_GROUP;
    const shape taps = {.channels = made->in.channels * out.channels, .height = 3, .width = 3};
    winograd *layer = made->state;
    *layer = (winograd){.tensors = tensors,
                        .in = tile(OF_INPUTS, made->in, out, padding, group),
                        .out = tile(OF_OUTPUTS, out, out, 0, group),
                        .taps = tile(OF_TAPS, taps, taps, 0, 1),
                        .tiles = tiles_along(out.height) * tiles_along(out.width),
                        .group = group};
    network_need_scratch(net, TILE_POINTS * (layer->in.plane + layer->out.plane + 2 * layer->taps.plane));
    return true;
}
