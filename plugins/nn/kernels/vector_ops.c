/* The memory-bound kernels: activations, normalization, pooling, dropout and transposition. */
#include "plugins/nn/kernels/kernels.h"
#include "plugins/nn/kernels/vector.h"

/* Pixels summed in single precision before the sums move to double. */
enum {
    PIXELS_PER_BLOCK = 128
};

INLINE vector clamp(vector x, float limit) {
    return blend(x > limit, splat(limit), blend(x < -limit, splat(-limit), x));
}

/* exp(x) - subtrahend, for |x| up to 87. With a subtrahend of 1 it stays accurate near 0, as expm1 does. */
INLINE vector exponential(vector x, float subtrahend) {
    /* x = n ln 2 + r. Adding 1.5 * 2^23 rounds n, and leaves it in the lowest bits. */
    const vector shifted = x * 1.44269504F + 12582912.0F, n = shifted - 12582912.0F;
    const vector r = x - n * 0.693359375F + n * 2.12194440e-4F;
    const vector power = (vector)(((uint_vector)shifted + 127) << 23);
    vector series = splat(1.0F / 5040);
    series = series * r + 1.0F / 720;
    series = series * r + 1.0F / 120;
    series = series * r + 1.0F / 24;
    series = series * r + 1.0F / 6;
    series = series * r + 0.5F;
    return power * (series * r * r + r) + (power - subtrahend);
}

static void activate(enum activation function, float *out, const float *x, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES) {
        vector value = load(x + i, count - i);
        if (function == RELU) {
            value = relu(value);
        } else if (function == TANH) {
            const vector expm1_2x = exponential(2 * clamp(value, 10), 1);
            value = expm1_2x / (expm1_2x + 2);
        } else {
            value = 1 / (1 + exponential(-clamp(value, 87), 0));
        }
        store(out + i, value, count - i);
    }
}

static void activate_backward(enum activation function, float *out, const float *gradient,
                              const float *addend, const float *y, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES) {
        vector value = load(gradient + i, count - i);
        if (addend)
            value += load(addend + i, count - i);
        if (y) {
            const vector output = load(y + i, count - i);
            if (function == RELU)
                value = relu_backward(value, output);
            else
                value *= function == TANH ? 1 - output * output : output * (1 - output);
        }
        store(out + i, value, count - i);
    }
}

static void channel_affine(const struct channel_affine *given_args, float *out) {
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

static void channel_sums(const struct channel_sums *given_args) {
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

/* As in PyTorch, the first of equal values wins, and a NaN beats any number. */
INLINE vector window_maximum(const struct pooling *args, const float *x, int64_t remaining,
                             int_vector *argmax) {
    vector best = load(x, remaining);
    int_vector position = {0};
    *argmax = position;
    for (int64_t i = 0; i < args->window_height; i++)
        for (int64_t j = 0; j < args->window_width; j++, position += 1) {
            const vector value = load(x + (i * args->width + j) * args->channels, remaining);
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
            sum += load(x + (i * args->width + j) * args->channels, remaining);
    return sum / (float)(args->window_height * args->window_width);
}

static void pool(const struct pooling *given_args, float *out, const float *x) {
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

static void pool_backward(const struct pooling *given_args, float *out, const float *gradient) {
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

/* Returns 31 random bits for each counter. A hash has no state, so every vector width gives the same bits. */
INLINE int_vector hash_counter(uint_vector counter, uint64_t key) {
    uint_vector bits = counter * 0x9e3779b1U + (uint32_t)key;
    bits = (bits ^ bits >> 16) * 0x85ebca6bU + (uint32_t)(key >> 32);
    bits = (bits ^ bits >> 13) * 0xc2b2ae35U;
    return (int_vector)((bits ^ bits >> 16) >> 1);
}

static void dropout(const struct dropout *given_args, float *out, const float *x) {
    const struct dropout args = *given_args;
    const int32_t threshold = (int32_t)(args.rate * INT32_MAX);
    const vector scale = splat((float)(1 / (1 - args.rate)));
    for (int64_t row = 0; row < args.rows; row++)
        for (int64_t c = 0; c < args.channels; c += LANES) {
            const uint_vector counter = (uint_vector){LANE_NUMBERS} + (uint32_t)(row * args.channels + c);
            const vector factor = blend(hash_counter(counter, args.key) < threshold, splat(0), scale);
            for (int64_t pixel = 0; pixel < args.pixels; pixel++) {
                const int64_t at = (row * args.pixels + pixel) * args.channels + c,
                              remaining = args.channels - c;
                store(out + at, load(x + at, remaining) * factor, remaining);
            }
        }
}

/* Interleaving the first half of the lines with the second, log2(LANES) times, transposes a square. */
INLINE void transpose_square(float *out, int64_t out_step, const float *x, int64_t step, int64_t rows,
                             int64_t columns) {
    vector lines[LANES], mixed[LANES];
    UNROLLED for (int i = 0; i < LANES; i++) {
        lines[i] = i < rows ? load(x + i * step, columns) : splat(0);
    }
    UNROLLED for (int round = 0; round < __builtin_ctz(LANES); round++) {
        UNROLLED for (int i = 0; i < LANES / 2; i++) {
            mixed[2 * i] = SHUFFLE(lines[i], lines[i + LANES / 2], LOW_HALVES);
            mixed[2 * i + 1] = SHUFFLE(lines[i], lines[i + LANES / 2], HIGH_HALVES);
        }
        UNROLLED for (int i = 0; i < LANES; i++) {
            lines[i] = mixed[i];
        }
    }
    UNROLLED for (int i = 0; i < LANES; i++) {
        if (i < columns)
            store(out + i * out_step, lines[i], rows);
    }
}

/* Works in bands as wide as a cache line of the output, so that narrow vectors too fill a line in one visit.
 */
static void transpose(float *out, const float *x, int64_t rows, int64_t columns) {
    enum {
        BAND = 16
    };
    for (int64_t band = 0; band < rows; band += BAND)
        for (int64_t j = 0; j < columns; j += LANES)
            for (int64_t i = band; i < MIN(band + BAND, rows); i += LANES) {
                float *to = out + j * rows + i;
                const float *from = x + i * columns + j;
                if (rows - i >= LANES && columns - j >= LANES)
                    transpose_square(to, rows, from, columns, LANES, LANES);
                else
                    transpose_square(to, rows, from, columns, rows - i, columns - j);
            }
}

static void matvec(float *out, int64_t step, float start, const float *x, const float *factors, int64_t rows,
                   int64_t columns) {
    const int64_t tail = columns & (LANES - 1), whole = columns - tail;
    const vector last_factors = load(factors + whole, tail);
    for (int64_t i = 0; i < rows; i++, x += columns) {
        vector sum = load(x + whole, tail) * last_factors;
        for (int64_t j = 0; j < whole; j += LANES)
            sum += load(x + j, LANES) * load(factors + j, LANES);
        UNROLLED for (int round = 0; round < __builtin_ctz(LANES); round++) {
            sum = SHUFFLE(sum, sum, LOW_HALVES) + SHUFFLE(sum, sum, HIGH_HALVES);
        }
        out[i * step] = start + sum[0];
    }
}

/* Computes `vectors` vectors of the output, of `lanes` floats each. `vectors` is a compile-time constant. */
INLINE void matvec_transposed_strip(float *out, const float *x, const float *factors, int64_t step,
                                    int64_t rows, int64_t columns, int vectors, int64_t lanes) {
    vector sums[4] = {{0}};
    for (int64_t i = 0; i < rows; i++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            sums[v] += load(x + i * columns + v * LANES, lanes) * factors[i * step];
        }
    }
    UNROLLED for (int v = 0; v < vectors; v++) {
        store(out + v * LANES, sums[v], lanes);
    }
}

static void matvec_transposed(float *out, const float *x, const float *factors, int64_t step, int64_t rows,
                              int64_t columns) {
    int64_t j = 0;
    for (; j + 4 * LANES <= columns; j += 4 * LANES)
        matvec_transposed_strip(out + j, x + j, factors, step, rows, columns, 4, LANES);
    for (; j < columns; j += LANES)
        matvec_transposed_strip(out + j, x + j, factors, step, rows, columns, 1, columns - j);
}

const struct vector_ops FOR_THIS_WIDTH(ops) = {.activate = activate,
                                               .activate_backward = activate_backward,
                                               .channel_affine = channel_affine,
                                               .channel_sums = channel_sums,
                                               .pool = pool,
                                               .pool_backward = pool_backward,
                                               .dropout = dropout,
                                               .to_winograd = FOR_THIS_WIDTH(to_winograd),
                                               .from_winograd = FOR_THIS_WIDTH(from_winograd),
                                               .transpose = transpose,
                                               .matvec = matvec,
                                               .matvec_transposed = matvec_transposed};
