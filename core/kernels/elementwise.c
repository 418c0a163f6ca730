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

INLINE vector combined(const struct combination *args, struct axis axis, int64_t first) {
    const vector a = load_strided(args->a + first * axis.a, axis.a, axis.count - first);
    if (args->arithmetic == COPY)
        return args->scale * a;
    const vector b = load_strided(args->b + first * axis.b, axis.b, axis.count - first);
    return args->scale * (args->arithmetic == ADD        ? a + b
                          : args->arithmetic == SUBTRACT ? a - b
                          : args->arithmetic == MULTIPLY ? a * b
                                                         : a / b);
}

void FOR_THIS_WIDTH(combine)(const struct combination *given_args, const struct axis *given_axis) {
    const struct combination args = *given_args;
    const struct axis axis = *given_axis;
    vector sum = splat(0);
    for (int64_t i = 0; i < axis.count; i += LANES) {
        const int64_t remaining = axis.count - i;
        float *c = args.c + i * axis.c;
        vector value = combined(&args, axis, i);
        if (axis.c == 0) {
            sum += first_lanes(value, remaining);
            continue;
        }
        if (args.accumulate)
            value += load_strided(c, axis.c, remaining);
        if (axis.c == 1)
            store(c, value, remaining);
        else
            for (int lane = 0; lane < MIN(remaining, LANES); lane++)
                c[lane * axis.c] = value[lane];
    }
    if (axis.c == 0)
        *args.c = (args.accumulate ? *args.c : 0) + sum_lanes(sum);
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
