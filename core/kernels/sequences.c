/* The kernels of sequence models: layer normalization, softmax and the recurrent cells. */
#include "core/kernels/tuned.h"

#include <math.h>

/* ---- Layer normalization ---- */

void FOR_THIS_WIDTH(normalize)(const struct normalization *given_args, float *out) {
    const struct normalization args = *given_args;
    const int64_t width = args.width;
    for (int64_t line = 0; line < args.lines; line++) {
        const float *x = args.x + line * width;
        vector sum = splat(0), squares = splat(0);
        for (int64_t i = 0; args.centered && i < width; i += LANES)
            sum += load(x + i, width - i);
        const float mean = sum_lanes(sum) / (float)width;
        for (int64_t i = 0; i < width; i += LANES) {
            const vector deviation = first_lanes(load(x + i, width - i) - mean, width - i);
            squares += deviation * deviation;
        }
        args.statistics[2 * line] = mean;
        args.statistics[2 * line + 1] = 1 / sqrtf(sum_lanes(squares) / (float)width + args.epsilon);
    }
    for (int64_t line = 0; line < args.lines; line++) {
        const float mean = args.statistics[2 * line], scale = args.statistics[2 * line + 1];
        for (int64_t i = 0, at = line * width; i < width; i += LANES, at += LANES) {
            vector value = (load(args.x + at, width - i) - mean) * scale * load(args.weight + i, width - i);
            if (args.bias)
                value += load(args.bias + i, width - i);
            store(out + at, value, width - i);
        }
    }
}

/* With z the normalized input and h the gradient times the weight, the input's gradient is
 * scale * (h - mean(h) - z mean(h z)). Without centering, mean(h) is left out. */
void FOR_THIS_WIDTH(normalize_backward)(const struct normalization *given_args,
                                        const struct normalization_gradients *given_gradients) {
    const struct normalization args = *given_args;
    const struct normalization_gradients gradients = *given_gradients;
    const int64_t width = args.width;
    for (int64_t line = 0; line < args.lines; line++) {
        const float mean = args.statistics[2 * line], scale = args.statistics[2 * line + 1];
        vector sum = splat(0), products = splat(0);
        for (int64_t i = 0, at = line * width; i < width; i += LANES, at += LANES) {
            const int64_t remaining = width - i;
            const vector z = (load(args.x + at, remaining) - mean) * scale;
            const vector gradient = load(gradients.output + at, remaining);
            const vector h = gradient * load(args.weight + i, remaining);
            sum += h;
            products += h * z;
            if (gradients.weight)
                store(gradients.weight + i, load(gradients.weight + i, remaining) + gradient * z, remaining);
            if (gradients.bias)
                store(gradients.bias + i, load(gradients.bias + i, remaining) + gradient, remaining);
        }
        const float mean_h = args.centered ? sum_lanes(sum) / (float)width : 0;
        const float mean_hz = sum_lanes(products) / (float)width;
        for (int64_t i = 0, at = line * width; gradients.x && i < width; i += LANES, at += LANES) {
            const int64_t remaining = width - i;
            const vector z = (load(args.x + at, remaining) - mean) * scale;
            const vector h = load(gradients.output + at, remaining) * load(args.weight + i, remaining);
            vector value = scale * (h - mean_h - z * mean_hz);
            if (gradients.addend)
                value += load(gradients.addend + at, remaining);
            store(gradients.x + at, value, remaining);
        }
    }
}

/* ---- Softmax ---- */

/* Reads line i of a vector of columns, with minus infinity where the causal mask hides it. */
INLINE vector load_visible(const struct softmax *args, const float *x, int64_t i, int64_t column) {
    const vector value = load(x + i * args->columns + column, args->columns - column);
    const int64_t first_visible = i - args->visible - column + 1;
    return first_visible <= 0
               ? value
               : blend((int_vector){LANE_NUMBERS} < (int32_t)first_visible, splat(-INFINITY), value);
}

/* exp(x) for x <= 0. Below exp(-60) it is 0, so that no later product is subnormal. */
INLINE vector exp_of_negative(vector x) {
    return blend(x < -60, splat(0), exponential(x, 0));
}

void FOR_THIS_WIDTH(softmax)(const struct softmax *given_args, float *out, const float *x) {
    const struct softmax args = *given_args;
    for (int64_t column = 0; column < args.columns; column += LANES) {
        const int64_t remaining = args.columns - column;
        const int64_t length = MIN(args.length, args.visible + column + LANES - 1);
        vector highest = splat(-INFINITY), sum = splat(0);
        for (int64_t i = 0; i < length; i++) {
            const vector value = load_visible(&args, x, i, column);
            highest = blend(value > highest, value, highest);
        }
        for (int64_t i = 0; i < length; i++) {
            const vector shifted = (load_visible(&args, x, i, column) - highest) * args.scale;
            const vector odds = exp_of_negative(shifted);
            sum += odds;
            store(out + i * args.columns + column, args.logarithmic ? shifted : odds, remaining);
        }
        const vector norm = args.logarithmic ? logarithm(sum) : 1 / sum;
        for (int64_t i = 0; i < args.length; i++) {
            float *at = out + i * args.columns + column;
            const vector value = i < length ? load(at, remaining) : splat(0);
            store(at, args.logarithmic ? value - norm : value * norm, remaining);
        }
    }
}

void FOR_THIS_WIDTH(softmax_backward)(const struct softmax *given_args, float *out, const float *gradient,
                                      const float *y) {
    const struct softmax args = *given_args;
    for (int64_t column = 0; column < args.columns; column += LANES) {
        const int64_t remaining = args.columns - column, end = args.length * args.columns;
        vector sum = splat(0);
        for (int64_t at = column; at < end; at += args.columns)
            sum += load(gradient + at, remaining) * (args.logarithmic ? splat(1) : load(y + at, remaining));
        for (int64_t at = column; at < end; at += args.columns) {
            const vector value = load(gradient + at, remaining), output = load(y + at, remaining);
            store(out + at,
                  args.scale *
                      (args.logarithmic ? value - exp_of_negative(output) * sum : output * (value - sum)),
                  remaining);
        }
    }
}

/* ---- Recurrent cells. Each array of gates has `width` floats for each gate in turn. ---- */

#define GATE(array, gate) load((array) + (gate)*width + i, width - i)
#define SET_GATE(array, gate, value) store((array) + (gate)*width + i, value, width - i)

/* It leaves the input, forget, candidate and output gates in `gates`, and then the cell's state. */
void FOR_THIS_WIDTH(lstm)(const struct cell *cell) {
    const int64_t width = cell->width;
    for (int64_t i = 0; i < width; i += LANES) {
        vector gates[4];
        for (int gate = 0; gate < 4; gate++) {
            const vector sum = GATE(cell->projected, gate) + GATE(cell->gates, gate);
            gates[gate] = gate == 2 ? hyperbolic_tangent(sum) : sigmoid(sum);
            SET_GATE(cell->gates, gate, gates[gate]);
        }
        const vector previous = cell->previous_gates ? GATE(cell->previous_gates, 4) : splat(0);
        const vector state = gates[1] * previous + gates[0] * gates[2];
        SET_GATE(cell->gates, 4, state);
        SET_GATE(cell->output, 0, gates[3] * hyperbolic_tangent(state));
    }
}

void FOR_THIS_WIDTH(lstm_backward)(const struct cell *cell, const struct cell_gradients *gradients) {
    const int64_t width = cell->width;
    for (int64_t i = 0; i < width; i += LANES) {
        const vector input = GATE(cell->gates, 0), forget = GATE(cell->gates, 1);
        const vector candidate = GATE(cell->gates, 2), output = GATE(cell->gates, 3);
        const vector squashed = hyperbolic_tangent(GATE(cell->gates, 4));
        const vector previous = cell->previous_gates ? GATE(cell->previous_gates, 4) : splat(0);
        const vector by_output = GATE(gradients->output, 0);
        const vector by_state = GATE(gradients->carried, 0) + by_output * output * (1 - squashed * squashed);
        const vector by_gates[] = {
            by_state * candidate * input * (1 - input), by_state * previous * forget * (1 - forget),
            by_state * input * (1 - candidate * candidate), by_output * squashed * output * (1 - output)};
        for (int gate = 0; gate < 4; gate++) {
            SET_GATE(gradients->projected, gate, by_gates[gate]);
            SET_GATE(gradients->gates, gate, by_gates[gate]);
        }
        SET_GATE(gradients->carried, 0, by_state * forget);
    }
}

/* It leaves the reset and update gates in `gates`, then the third as it came, and then the candidate. */
void FOR_THIS_WIDTH(gru)(const struct cell *cell) {
    const int64_t width = cell->width;
    for (int64_t i = 0; i < width; i += LANES) {
        const vector reset = sigmoid(GATE(cell->projected, 0) + GATE(cell->gates, 0));
        const vector update = sigmoid(GATE(cell->projected, 1) + GATE(cell->gates, 1));
        const vector candidate = hyperbolic_tangent(GATE(cell->projected, 2) + reset * GATE(cell->gates, 2));
        const vector previous = cell->previous_output ? GATE(cell->previous_output, 0) : splat(0);
        SET_GATE(cell->gates, 0, reset);
        SET_GATE(cell->gates, 1, update);
        SET_GATE(cell->gates, 3, candidate);
        SET_GATE(cell->output, 0, candidate + update * (previous - candidate));
    }
}

void FOR_THIS_WIDTH(gru_backward)(const struct cell *cell, const struct cell_gradients *gradients) {
    const int64_t width = cell->width;
    for (int64_t i = 0; i < width; i += LANES) {
        const vector reset = GATE(cell->gates, 0), update = GATE(cell->gates, 1);
        const vector candidate = GATE(cell->gates, 3);
        const vector previous = cell->previous_output ? GATE(cell->previous_output, 0) : splat(0);
        const vector by_output = GATE(gradients->output, 0) + GATE(gradients->carried, 0);
        const vector by_candidate = by_output * (1 - update) * (1 - candidate * candidate);
        const vector by_gates[] = {by_candidate * GATE(cell->gates, 2) * reset * (1 - reset),
                                   by_output * (previous - candidate) * update * (1 - update), by_candidate};
        for (int gate = 0; gate < 3; gate++) {
            SET_GATE(gradients->projected, gate, by_gates[gate]);
            SET_GATE(gradients->gates, gate, gate == 2 ? by_candidate * reset : by_gates[gate]);
        }
        SET_GATE(gradients->carried, 0, by_output * update);
    }
}
