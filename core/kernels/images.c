/* The kernels on images: sums and affine maps by channel, depthwise products and pooling. */
#include "core/kernels/tuned.h"

enum {
    PIXELS_PER_BLOCK = 128, /* summed in single precision, before the sums move to double */
    DEPTHWISE_ROWS = 8      /* computed at once by multiply_channels */
};

void FOR_THIS_WIDTH(channel_affine)(const struct channel_affine *given_args, float *out) {
    const struct channel_affine args = *given_args;
    for (int64_t pixel = 0; pixel < args.pixels; pixel++)
        for (int64_t c = 0; c < args.channels; c += LANES) {
            const int64_t at = pixel * args.channels + c, remaining = args.channels - c;
            const vector centered = load(args.x + at, remaining) - load(args.center + c, remaining);
            vector value = centered * load(args.scale + c, remaining) + load(args.shift + c, remaining);
            if (args.other_scale)
                value += load(args.other + at, remaining) * load(args.other_scale + c, remaining);
            else if (args.other)
                value += load(args.other + at, remaining);
            store(out + at, args.relu ? relu(value) : value, remaining);
        }
}

void FOR_THIS_WIDTH(channel_sums)(const struct channel_sums *given_args) {
    const struct channel_sums args = *given_args;
    for (int64_t c = 0; c < args.channels; c++)
        args.sums[c] = args.products[c] = 0;
    for (int64_t first = 0; first < args.pixels; first += PIXELS_PER_BLOCK)
        for (int64_t c = 0; c < args.channels; c += LANES) {
            const int64_t remaining = args.channels - c, end = MIN(first + PIXELS_PER_BLOCK, args.pixels);
            const vector u_center = args.u_center ? load(args.u_center + c, remaining) : splat(0);
            const vector x_center = load(args.x_center + c, remaining);
            vector sum = splat(0), products = splat(0);
            for (int64_t at = first * args.channels + c; at < end * args.channels; at += args.channels) {
                const vector u = load(args.u + at, remaining) - u_center;
                sum += u;
                products += u * (load(args.x + at, remaining) - x_center);
            }
            float lanes[2][LANES];
            store(lanes[0], sum, LANES);
            store(lanes[1], products, LANES);
            for (int64_t lane = 0; lane < MIN(remaining, LANES); lane++) {
                args.sums[c + lane] += lanes[0][lane];
                args.products[c + lane] += lanes[1][lane];
            }
        }
}

/* Computes one vector of columns in `height` rows of c, which share their loads of b. `height` is a
 * compile-time constant. */
INLINE void multiply_channel_rows(const struct product *product, const int64_t *a_offsets,
                                  const int64_t *c_offsets, int64_t column, int height) {
    const struct axis *depth = product->depth;
    const int64_t remaining = product->columns - column;
    vector sums[DEPTHWISE_ROWS] = {{0}};
    for (int64_t i = 0; i < depth[0].count; i++)
        for (int64_t j = 0; j < depth[1].count; j++) {
            const float *a = product->a + column + i * depth[0].a + j * depth[1].a;
            const float *b = product->b + column + i * depth[0].b + j * depth[1].b;
            for (int64_t k = 0; k < depth[INNER].count; k++, a += depth[INNER].a, b += depth[INNER].b) {
                const vector factor = load(b, remaining);
                UNROLLED for (int row = 0; row < height; row++) {
                    sums[row] += load(a + a_offsets[row], remaining) * factor;
                }
            }
        }
    UNROLLED for (int row = 0; row < height; row++) {
        const int64_t at = c_offsets[row] + column;
        vector sum = sums[row];
        if (product->bias)
            sum += load(product->bias + column, remaining);
        if (product->addend)
            sum += load(product->addend + at, remaining);
        if (product->relu_output)
            sum = relu_backward(sum, load(product->relu_output + at, remaining));
        store(product->c + at, product->relu ? relu(sum) : sum, remaining);
    }
}

void FOR_THIS_WIDTH(multiply_channels)(const struct product *product) {
    const struct product simplified = product_simplify(product);
    const int64_t all_rows = axes_count(simplified.rows);
    int64_t a_offsets[DEPTHWISE_ROWS], c_offsets[DEPTHWISE_ROWS];
    for (int64_t first = 0, rows = 0; first < all_rows; first += rows) {
        rows = all_rows - first < DEPTHWISE_ROWS ? 1 : DEPTHWISE_ROWS;
        product_find_rows(&simplified, first, rows, a_offsets, c_offsets);
        for (int64_t column = 0; column < simplified.columns; column += LANES)
            if (rows == 1)
                multiply_channel_rows(&simplified, a_offsets, c_offsets, column, 1);
            else
                multiply_channel_rows(&simplified, a_offsets, c_offsets, column, DEPTHWISE_ROWS);
    }
}

/* It also prefetches the same place in the window below. */
INLINE vector load_in_window(const struct pooling *args, const float *window, int64_t i, int64_t j,
                             int64_t remaining) {
    prefetch_ahead(window, ((i + args->stride) * args->width + j) * args->channels);
    return load(window + (i * args->width + j) * args->channels, remaining);
}

/* As in PyTorch, the first of equal values wins, and a NaN beats any number. */
INLINE vector window_maximum(const struct pooling *args, const float *x, int64_t remaining,
                             int_vector *argmax) {
    vector best = load(x, remaining);
    int_vector position = {0};
    *argmax = position;
    for (int64_t i = 0; i < args->window_height; i++)
        for (int64_t j = 0; j < args->window_width; j++, position += 1) {
            const vector value = load_in_window(args, x, i, j, remaining);
            const int_vector is_larger =
                (value > best) | (value != value); /* NOLINT(misc-redundant-expression) */
            best = blend(is_larger, value, best);
            *argmax = (is_larger & position) | (~is_larger & *argmax);
        }
    if (args->after_relu)
        *argmax |= best <= 0; /* -1, which is no position */
    return best;
}

INLINE vector window_mean(const struct pooling *args, const float *x, int64_t remaining) {
    vector sum = splat(0);
    for (int64_t i = 0; i < args->window_height; i++)
        for (int64_t j = 0; j < args->window_width; j++)
            sum += load_in_window(args, x, i, j, remaining);
    return sum / (float)(args->window_height * args->window_width);
}

void FOR_THIS_WIDTH(pool)(const struct pooling *given_args, float *out, const float *x) {
    const struct pooling args = *given_args;
    int64_t at = 0;
    for (int64_t row = 0; row < args.rows; row++, x += args.height * args.width * args.channels)
        for (int64_t i = 0; i < args.out_height; i++)
            for (int64_t j = 0; j < args.out_width; j++, at += args.channels)
                for (int64_t c = 0; c < args.channels; c += LANES) {
                    const float *window = x + (i * args.width + j) * args.stride * args.channels + c;
                    const int64_t remaining = args.channels - c;
                    int_vector argmax = {0};
                    const vector value = args.is_max ? window_maximum(&args, window, remaining, &argmax)
                                                     : window_mean(&args, window, remaining);
                    store(out + at + c, value, remaining);
                    if (args.argmax)
                        store(args.argmax + at + c, (vector)argmax, remaining);
                }
}

/* Adds one vector of the output's gradient, at offset `at`, to the gradient of its window. */
INLINE void add_window_gradient(const struct pooling *args, float *window, const float *gradient, int64_t at,
                                int64_t remaining) {
    const float scale = args->is_max ? 1 : 1 / (float)(args->window_height * args->window_width);
    const vector value = load(gradient + at, remaining) * scale;
    const int_vector argmax = args->is_max ? (int_vector)load(args->argmax + at, remaining) : (int_vector){0};
    int_vector position = {0};
    for (int64_t i = 0; i < args->window_height; i++)
        for (int64_t j = 0; j < args->window_width; j++, position += 1) {
            float *to = window + (i * args->width + j) * args->channels;
            store(to,
                  load(to, remaining) + (args->is_max ? blend(argmax == position, value, splat(0)) : value),
                  remaining);
        }
}

void FOR_THIS_WIDTH(pool_backward)(const struct pooling *given_args, float *out, const float *gradient) {
    const struct pooling args = *given_args;
    const int64_t image = args.height * args.width * args.channels;
    int64_t at = 0;
    for (int64_t row = 0; row < args.rows; row++, out += image) {
        memset(out, 0, (size_t)image * sizeof(float));
        for (int64_t i = 0; i < args.out_height; i++)
            for (int64_t j = 0; j < args.out_width; j++, at += args.channels)
                for (int64_t c = 0; c < args.channels; c += LANES)
                    add_window_gradient(&args, out + (i * args.width + j) * args.stride * args.channels + c,
                                        gradient, at + c, args.channels - c);
    }
}
