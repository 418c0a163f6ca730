/* The kernels that memory limits: activations, normalization, pooling, dropout and transposition. */
#include "plugins/nn/kernels/kernels.h"
#include "plugins/nn/kernels/vector.h"

/* Pixels summed in single precision before the sums move to double. */
enum {
    PIXELS_AT_ONCE = 128
};

INLINE int64_t smaller(int64_t first, int64_t second) {
    return first < second ? first : second;
}

INLINE vector clamp(vector x, float limit) {
    return choose(x > limit, splat(limit), choose(x < -limit, splat(-limit), x));
}

/* exp(x) - less, for |x| up to 87. With `less` 1 it stays accurate near 0, as expm1 does. */
INLINE vector exponential(vector x, float less) {
    /* x = n ln 2 + r. Adding 1.5 * 2^23 rounds n, and leaves it in the lowest bits. */
    const vector shifted = x * 1.44269504F + 12582912.0F, n = shifted - 12582912.0F;
    const vector r = x - n * 0.693359375F + n * 2.12194440e-4F;
    const vector power = (vector)(((words)shifted + 127) << 23);
    vector series = splat(1.0F / 5040);
    series = series * r + 1.0F / 720;
    series = series * r + 1.0F / 120;
    series = series * r + 1.0F / 24;
    series = series * r + 1.0F / 6;
    series = series * r + 0.5F;
    return power * (series * r * r + r) + (power - less);
}

static void activate(activation function, float *out, const float *x, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES) {
        vector value = load(x + i, count - i);
        if (function == RELU) {
            value = rectify(value);
        } else if (function == TANH) {
            const vector grown = exponential(2 * clamp(value, 10), 1);
            value = grown / (grown + 2);
        } else {
            value = 1 / (1 + exponential(-clamp(value, 87), 0));
        }
        store(out + i, value, count - i);
    }
}

static void slope(activation function, float *out, const float *gradient, const float *addend, const float *y,
                  int64_t count) {
    for (int64_t i = 0; i < count; i += LANES) {
        vector value = load(gradient + i, count - i);
        if (addend)
            value += load(addend + i, count - i);
        if (y) {
            const vector gave = load(y + i, count - i);
            if (function == RELU)
                value = gate(value, gave);
            else
                value *= function == TANH ? 1 - gave * gave : gave * (1 - gave);
        }
        store(out + i, value, count - i);
    }
}

static void rescale(const rescaling *given, float *out) {
    const rescaling job = *given;
    for (int64_t pixel = 0; pixel < job.pixels; pixel++)
        for (int64_t c = 0; c < job.channels; c += LANES) {
            const int64_t at = pixel * job.channels + c, left = job.channels - c;
            const vector centered = load(job.x + at, left) - load(job.center + c, left);
            vector value = centered * load(job.scale + c, left) + load(job.shift + c, left);
            if (job.other_scale)
                value += load(job.other + at, left) * load(job.other_scale + c, left);
            else if (job.other)
                value += load(job.other + at, left);
            store(out + at, job.relu ? rectify(value) : value, left);
        }
}

static void measure(const moments *given) {
    const moments job = *given;
    for (int64_t c = 0; c < job.channels; c++)
        job.sums[c] = job.products[c] = 0;
    for (int64_t first = 0; first < job.pixels; first += PIXELS_AT_ONCE)
        for (int64_t c = 0; c < job.channels; c += LANES) {
            const int64_t left = job.channels - c, end = smaller(first + PIXELS_AT_ONCE, job.pixels);
            const vector u_center = job.u_center ? load(job.u_center + c, left) : splat(0);
            const vector x_center = load(job.x_center + c, left);
            vector sum = splat(0), products = splat(0);
            for (int64_t at = first * job.channels + c; at < end * job.channels; at += job.channels) {
                const vector u = load(job.u + at, left) - u_center;
                sum += u;
                products += u * (load(job.x + at, left) - x_center);
            }
            float lanes[2][LANES];
            store(lanes[0], sum, LANES);
            store(lanes[1], products, LANES);
            for (int64_t lane = 0; lane < smaller(left, LANES); lane++) {
                job.sums[c + lane] += lanes[0][lane];
                job.products[c + lane] += lanes[1][lane];
            }
        }
}

/* As in PyTorch, the first of equal values wins, and a NaN beats any number. */
INLINE vector window_maximum(const pooling *job, const float *x, int64_t left, integers *winner) {
    vector best = load(x, left);
    integers position = {0};
    *winner = position;
    for (int64_t i = 0; i < job->window_height; i++)
        for (int64_t j = 0; j < job->window_width; j++, position += 1) {
            const vector value = load(x + (i * job->width + j) * job->channels, left);
            const integers wins = (value > best) | (value != value); /* NOLINT(misc-redundant-expression) */
            best = choose(wins, value, best);
            *winner = (wins & position) | (~wins & *winner);
        }
    if (job->gate)
        *winner |= best <= 0; /* -1, which is no position */
    return best;
}

INLINE vector window_mean(const pooling *job, const float *x, int64_t left) {
    vector sum = splat(0);
    for (int64_t i = 0; i < job->window_height; i++)
        for (int64_t j = 0; j < job->window_width; j++)
            sum += load(x + (i * job->width + j) * job->channels, left);
    return sum / (float)(job->window_height * job->window_width);
}

static void pool(const pooling *given, float *out, const float *x) {
    const pooling job = *given;
    int64_t at = 0;
    for (int64_t row = 0; row < job.rows; row++, x += job.height * job.width * job.channels)
        for (int64_t i = 0; i < job.out_height; i++)
            for (int64_t j = 0; j < job.out_width; j++, at += job.channels)
                for (int64_t c = 0; c < job.channels; c += LANES) {
                    const float *window = x + (i * job.width + j) * job.stride * job.channels + c;
                    const int64_t left = job.channels - c;
                    integers winner = {0};
                    const vector value = job.maximum ? window_maximum(&job, window, left, &winner)
                                                     : window_mean(&job, window, left);
                    store(out + at + c, value, left);
                    if (job.winners)
                        store(job.winners + at + c, (vector)winner, left);
                }
}

/* Adds the gradient of the outputs from `at` on to their window. */
INLINE void spread(const pooling *job, float *window, const float *gradient, int64_t at, int64_t left) {
    const float share = job->maximum ? 1 : 1 / (float)(job->window_height * job->window_width);
    const vector value = load(gradient + at, left) * share;
    const integers winner = job->maximum ? (integers)load(job->winners + at, left) : (integers){0};
    integers position = {0};
    for (int64_t i = 0; i < job->window_height; i++)
        for (int64_t j = 0; j < job->window_width; j++, position += 1) {
            float *to = window + (i * job->width + j) * job->channels;
            store(to, load(to, left) + (job->maximum ? choose(winner == position, value, splat(0)) : value),
                  left);
        }
}

static void unpool(const pooling *given, float *out, const float *gradient) {
    const pooling job = *given;
    const int64_t image = job.height * job.width * job.channels;
    int64_t at = 0;
    for (int64_t row = 0; row < job.rows; row++, out += image) {
        memset(out, 0, (size_t)image * sizeof(float));
        for (int64_t i = 0; i < job.out_height; i++)
            for (int64_t j = 0; j < job.out_width; j++, at += job.channels)
                for (int64_t c = 0; c < job.channels; c += LANES)
                    spread(&job, out + (i * job.width + j) * job.stride * job.channels + c, gradient, at + c,
                           job.channels - c);
    }
}

/* 31 random bits for each counter. A hash needs no state, so every vector width draws the same. */
INLINE integers draw(words counter, uint64_t key) {
    words bits = counter * 0x9e3779b1U + (uint32_t)key;
    bits = (bits ^ bits >> 16) * 0x85ebca6bU + (uint32_t)(key >> 32);
    bits = (bits ^ bits >> 13) * 0xc2b2ae35U;
    return (integers)((bits ^ bits >> 16) >> 1);
}

static void drop(const dropping *given, float *out, const float *x) {
    const dropping job = *given;
    const int32_t threshold = (int32_t)(job.rate * INT32_MAX);
    const vector kept = splat((float)(1 / (1 - job.rate)));
    for (int64_t row = 0; row < job.rows; row++)
        for (int64_t c = 0; c < job.channels; c += LANES) {
            const words counter = (words){LANE_NUMBERS} + (uint32_t)(row * job.channels + c);
            const vector factor = choose(draw(counter, job.key) < threshold, splat(0), kept);
            for (int64_t pixel = 0; pixel < job.pixels; pixel++) {
                const int64_t at = (row * job.pixels + pixel) * job.channels + c, left = job.channels - c;
                store(out + at, load(x + at, left) * factor, left);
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

/* It works in bands of a cache line of the output, so that narrow vectors fill each line at one visit. */
static void transpose(float *out, const float *x, int64_t rows, int64_t columns) {
    enum {
        BAND = 16
    };
    for (int64_t band = 0; band < rows; band += BAND)
        for (int64_t j = 0; j < columns; j += LANES)
            for (int64_t i = band; i < smaller(band + BAND, rows); i += LANES) {
                float *to = out + j * rows + i;
                const float *from = x + i * columns + j;
                if (rows - i >= LANES && columns - j >= LANES)
                    transpose_square(to, rows, from, columns, LANES, LANES);
                else
                    transpose_square(to, rows, from, columns, rows - i, columns - j);
            }
}

static void dot_rows(float *out, int64_t step, float start, const float *x, const float *factors,
                     int64_t rows, int64_t columns) {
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

/* `vectors` is a constant. Each has `lanes` floats. */
INLINE void mix_strip(float *out, const float *x, const float *factors, int64_t step, int64_t rows,
                      int64_t columns, int vectors, int64_t lanes) {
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

static void mix_rows(float *out, const float *x, const float *factors, int64_t step, int64_t rows,
                     int64_t columns) {
    int64_t j = 0;
    for (; j + 4 * LANES <= columns; j += 4 * LANES)
        mix_strip(out + j, x + j, factors, step, rows, columns, 4, LANES);
    for (; j < columns; j += LANES)
        mix_strip(out + j, x + j, factors, step, rows, columns, 1, columns - j);
}

const map_kernels FOR_THIS_WIDTH(maps) = {.activate = activate,
                                          .slope = slope,
                                          .rescale = rescale,
                                          .measure = measure,
                                          .pool = pool,
                                          .unpool = unpool,
                                          .drop = drop,
                                          .to_points = FOR_THIS_WIDTH(to_points),
                                          .from_points = FOR_THIS_WIDTH(from_points),
                                          .transpose = transpose,
                                          .dot_rows = dot_rows,
                                          .mix_rows = mix_rows};
