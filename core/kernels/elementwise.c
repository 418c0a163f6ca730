/* The kernels that treat each element alone: activations, arithmetic and dropout. */
#include "core/kernels/tuned.h"

INLINE vector apply(enum activation function, vector x) {
    vector density;
    switch (function) {
    case RELU:
        return relu(x);
    case TANH:
        return hyperbolic_tangent(x);
    case SIGMOID:
        return sigmoid(x);
    case GELU:
        return x * normal_distribution(x, &density);
    case SILU:
        return x * sigmoid(x);
    case EXP: {
        const vector root = exponential(clamp(0.5F * x, 87), 0); /* its square overflows when exp(x) does */
        return root * root;
    }
    case LOG:
        return logarithm(x);
    default:
        return square_root(x);
    }
}

/* `at` is the function's input or its output, as derivative_needs_input says. */
INLINE vector times_derivative(enum activation function, vector gradient, vector at) {
    vector density;
    switch (function) {
    case RELU:
        return relu_backward(gradient, at);
    case TANH:
        return gradient * (1 - at * at);
    case SIGMOID:
        return gradient * (at * (1 - at));
    case GELU: {
        const vector distribution = normal_distribution(at, &density);
        return gradient * (distribution + at * density);
    }
    case SILU: {
        const vector gate = sigmoid(at);
        return gradient * gate * (1 + at * (1 - gate));
    }
    case EXP:
        return gradient * at;
    case LOG:
        return gradient / at;
    default:
        return gradient / (2 * at);
    }
}

INLINE void activate_all(enum activation function, float *out, const float *x, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES)
        store(out + i, apply(function, load(x + i, count - i)), count - i);
}

/* The common functions get loops of their own, which keep their constants in registers. */
void FOR_THIS_WIDTH(activate)(enum activation function, float *out, const float *x, int64_t count) {
    if (function == RELU)
        activate_all(RELU, out, x, count);
    else if (function == GELU)
        activate_all(GELU, out, x, count);
    else
        activate_all(function, out, x, count);
}

INLINE void activate_all_backward(enum activation function, float *out, const float *gradient,
                                  const float *addend, const float *at, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES) {
        vector value = load(gradient + i, count - i);
        if (addend)
            value += load(addend + i, count - i);
        store(out + i, at ? times_derivative(function, value, load(at + i, count - i)) : value, count - i);
    }
}

void FOR_THIS_WIDTH(activate_backward)(enum activation function, float *out, const float *gradient,
                                       const float *addend, const float *at, int64_t count) {
    if (function == RELU)
        activate_all_backward(RELU, out, gradient, addend, at, count);
    else if (function == GELU)
        activate_all_backward(GELU, out, gradient, addend, at, count);
    else
        activate_all_backward(function, out, gradient, addend, at, count);
}

INLINE vector load_strided(const float *from, int64_t step, int64_t remaining) {
    if (step == 1)
        return load(from, remaining);
    vector lanes = splat(*from);
    for (int lane = 1; step != 0 && lane < MIN(remaining, LANES); lane++)
        lanes[lane] = from[lane * step];
    return lanes;
}

/* Combines along the innermost axis, from the offsets `at` on. */
INLINE void combine_line(const struct combination *args, enum arithmetic arithmetic, struct axis axis,
                         struct axis at) {
    vector sum = splat(0);
    for (int64_t i = 0; i < axis.count; i += LANES) {
        const int64_t remaining = axis.count - i;
        float *c = args->c + at.c + i * axis.c;
        const vector a = load_strided(args->a + at.a + i * axis.a, axis.a, remaining);
        const vector b =
            arithmetic == COPY ? a : load_strided(args->b + at.b + i * axis.b, axis.b, remaining);
        vector value = args->scale * (arithmetic == COPY       ? a
                                      : arithmetic == ADD      ? a + b
                                      : arithmetic == SUBTRACT ? a - b
                                      : arithmetic == MULTIPLY ? a * b
                                                               : a / b);
        if (axis.c == 0) {
            sum += first_lanes(value, remaining);
            continue;
        }
        if (args->accumulate)
            value += load_strided(c, axis.c, remaining);
        if (axis.c == 1)
            store(c, value, remaining);
        else
            for (int lane = 0; lane < MIN(remaining, LANES); lane++)
                c[lane * axis.c] = value[lane];
    }
    if (axis.c == 0)
        args->c[at.c] = (args->accumulate ? args->c[at.c] : 0) + sum_lanes(sum);
}

INLINE void combine_lines(const struct combination *given_args, enum arithmetic arithmetic,
                          const struct axis *axes, struct axis inner) {
    const struct combination args = *given_args;
    const struct axis outer = axes[0], middle = axes[1];
    for (int64_t i = 0; i < outer.count; i++)
        for (int64_t j = 0; j < middle.count; j++)
            combine_line(&args, arithmetic, inner,
                         (struct axis){0, i * outer.a + j * middle.a, i * outer.b + j * middle.b,
                                       i * outer.c + j * middle.c});
}

/* Lines are often as short as one vector, so the common cases get loops with constant steps. */
void FOR_THIS_WIDTH(combine)(const struct combination *args, const struct axis *axes) {
    const struct axis inner = axes[INNER], contiguous = {inner.count, 1, 1, 1};
    const bool is_contiguous = inner.a == 1 && inner.c == 1 && (inner.b == 1 || args->arithmetic == COPY);
    if (is_contiguous && args->arithmetic == COPY)
        combine_lines(args, COPY, axes, contiguous);
    else if (is_contiguous && args->arithmetic == MULTIPLY)
        combine_lines(args, MULTIPLY, axes, contiguous);
    else if (is_contiguous)
        combine_lines(args, args->arithmetic, axes, contiguous);
    else if (args->arithmetic == COPY && inner.a == 0 && inner.c == 1)
        combine_lines(args, COPY, axes, (struct axis){inner.count, .c = 1});
    else if (args->arithmetic == COPY && inner.a == 1 && inner.c == 0)
        combine_lines(args, COPY, axes, (struct axis){inner.count, .a = 1});
    else
        combine_lines(args, args->arithmetic, axes, inner);
}

/* Returns 31 random bits for each counter. A hash has no state, so every vector width gives the same bits. */
INLINE int_vector hash_counter(uint_vector counter, uint64_t key) {
    uint_vector bits = counter * 0x9e3779b1U + (uint32_t)key;
    bits = (bits ^ bits >> 16) * 0x85ebca6bU + (uint32_t)(key >> 32);
    bits = (bits ^ bits >> 13) * 0xc2b2ae35U;
    return (int_vector)((bits ^ bits >> 16) >> 1);
}

void FOR_THIS_WIDTH(dropout)(const struct dropout *given_args, float *out, const float *x) {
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
