/* LSTM and GRU. A dense layer computes the input's part of the gates at all positions at once. The operation
 * here then steps through the positions, with one product of the previous outputs in each step. */
#include <math.h>

#include "core/graph/operators/operators.h"

enum {
    PROJECTED,
    WEIGHT,
    BIAS
};

enum {
    MAX_LAYERS = 1024
};

struct recurrence {
    bool is_lstm, reverse;
    int64_t positions, width;
    int64_t gates; /* floats for all the gates at one position */
};

static int64_t position_at(const struct recurrence *layer, int64_t step) {
    return layer->reverse ? layer->positions - 1 - step : step;
}

/* call->saved has the gates of each position, and `width` more floats. */
static struct cell cell_at(const struct recurrence *layer, const struct call *call, int64_t row,
                           int64_t step) {
    const int64_t at = row * layer->positions + position_at(layer, step),
                  before = at + (layer->reverse ? 1 : -1);
    const int64_t saved = layer->gates + layer->width;
    return (struct cell){.width = layer->width,
                         .projected = call->in[PROJECTED].data + at * layer->gates,
                         .gates = call->saved + at * saved,
                         .output = call->output + at * layer->width,
                         .previous_gates = step ? call->saved + before * saved : NULL,
                         .previous_output = step ? call->output + before * layer->width : NULL};
}

static void forward(const void *state, const struct call *call) {
    const struct recurrence *layer = state;
    const int64_t positions = layer->positions, width = layer->width, gates = layer->gates;
    for (int64_t step = 0; step < positions; step++) {
        const struct cell first = cell_at(layer, call, 0, step);
        const struct product product = {
            .a = step ? first.previous_output : call->output,
            .b = call->in[WEIGHT].data,
            .c = first.gates,
            .rows = {NO_AXIS,
                     NO_AXIS,
                     {call->rows, .a = positions * width, .c = positions * (gates + width)}},
            .depth = {NO_AXIS, NO_AXIS, {step ? width : 0, .a = 1, .b = gates}},
            .columns = gates,
            .bias = call->in[BIAS].data};
        call->kernels->multiply(call->kernels, &product);
        for (int64_t row = 0; row < call->rows; row++) {
            const struct cell cell = cell_at(layer, call, row, step);
            (layer->is_lstm ? call->ops->lstm : call->ops->gru)(&cell);
        }
    }
}

/* `by_gates` has the gradient of each position's gates. The first step has no previous output. */
static void tensor_gradients(const struct recurrence *layer, const struct call *call, const float *by_gates) {
    static const float one = 1;
    const int64_t positions = layer->positions, width = layer->width, gates = layer->gates;
    const struct product weight = {.a = call->output + (layer->reverse ? width : 0),
                                   .b = by_gates + (layer->reverse ? 0 : gates),
                                   .c = call->in[WEIGHT].gradient,
                                   .rows = {NO_AXIS, NO_AXIS, {width, .a = 1, .c = gates}},
                                   .depth = {NO_AXIS,
                                             {call->rows, .a = positions * width, .b = positions * gates},
                                             {positions - 1, .a = width, .b = gates}},
                                   .columns = gates};
    const struct product bias = {.a = &one,
                                 .b = by_gates,
                                 .c = call->in[BIAS].gradient,
                                 .rows = {NO_AXIS, NO_AXIS, NO_AXIS},
                                 .depth = {NO_AXIS, NO_AXIS, {call->rows * positions, .b = gates}},
                                 .columns = gates};
    if (weight.c)
        call->kernels->multiply(call->kernels, &weight);
    if (bias.c)
        call->kernels->multiply(call->kernels, &bias);
}

static void backward(const void *state, const struct call *call) {
    const struct recurrence *layer = state;
    const int64_t rows = call->rows, positions = layer->positions, width = layer->width, gates = layer->gates;
    float *transposed = call->scratch, *by_gates = transposed + gates * width;
    float *by_output = by_gates + rows * positions * gates, *carried = by_output + rows * positions * width;
    float *unused = carried + rows * width;
    call->ops->transpose(transposed, width, call->in[WEIGHT].data, gates, width, gates);
    clear_floats(carried, rows * width);
    for (int64_t step = positions - 1; step >= 0; step--) {
        const int64_t position = position_at(layer, step);
        const bool is_last = step == positions - 1;
        const struct product product = {
            .a = by_gates + (is_last ? 0 : position_at(layer, step + 1)) * gates,
            .b = transposed,
            .c = by_output + position * width,
            .rows = {NO_AXIS, NO_AXIS, {rows, .a = positions * gates, .c = positions * width}},
            .depth = {NO_AXIS, NO_AXIS, {is_last ? 0 : gates, .a = 1, .b = width}},
            .columns = width,
            .addend = call->output_gradient + position * width};
        call->kernels->multiply(call->kernels, &product);
        for (int64_t row = 0, at = position; row < rows; row++, at += positions) {
            const struct cell cell = cell_at(layer, call, row, step);
            float *by_projected = call->in[PROJECTED].gradient;
            const struct cell_gradients gradients = {by_output + at * width,
                                                     by_projected ? by_projected + at * gates : unused,
                                                     by_gates + at * gates, carried + row * width};
            (layer->is_lstm ? call->ops->lstm_backward : call->ops->gru_backward)(&cell, &gradients);
        }
    }
    tensor_gradients(layer, call, by_gates);
}

static sspfw_node *add_direction(struct graph *graph, sspfw_node *x, struct recurrence layer, int64_t index) {
    static const struct operation_kind kind = {
        .forward = forward, .backward = backward, .size = sizeof layer, .reads_output = true};
    const double bound = 1 / sqrt((double)layer.width);
    struct value *tensors[4];
    for (int i = 0; i < 4; i++) {
        const char *suffix = arena_printf(graph->arena, "%s_%s_l%" PRId64 "%s", i < 2 ? "weight" : "bias",
                                          i % 2 ? "hh" : "ih", index, layer.reverse ? "_reverse" : "");
        const sspfw_tensor weight = {.name = tensor_name(graph, suffix), .init_uniform = bound};
        tensors[i] = i < 2 ? dense_weight(graph, weight, i ? layer.width : last_size(x), layer.gates)
                           : vector_tensor(graph, suffix, layer.gates, 0, bound);
    }
    struct value *projected = value_of(dense(graph, x, tensors[0], tensors[2], layer.gates));
    if (graph_failed(graph))
        return graph->failure;
    const sspfw_node shape = {2, 0, {layer.positions, layer.width}};
    struct operation *operation =
        operation_append(graph, &kind, shape, INPUTS(projected, tensors[1], tensors[3]));
    *(struct recurrence *)operation->state = layer;
    tensors[1]->is_retained = true; /* `backward` reads it, and if it is shared it may be a copy */
    operation->saved_floats = layer.positions * (layer.gates + layer.width);
    operation->scratch_floats = layer.gates * (layer.width + 1);
    operation->scratch_per_row = operation->saved_floats + layer.width;
    return node_create(graph, operation->output, shape);
}

sspfw_node *graph_recurrent(sspfw_graph *public, const char *site, uint32_t type, const char *name,
                            const sspfw_recurrent_args *args) {
    struct graph *graph = graph_of(public);
    const bool is_lstm = type == SSPFW_LSTM;
    const int64_t layers = args->layers ? args->layers : 1;
    sspfw_node *x = args->input;
    if (!begin_layer(graph, site, is_lstm ? "lstm" : "gru", name) ||
        !check_rank(graph, x, 2, "[positions, inputs]") || !check_count(graph, "hidden", args->hidden) ||
        !check_range(graph, "layers", layers, 1, MAX_LAYERS))
        return graph->failure;
    struct recurrence layer = {is_lstm, false, x->shape[0], args->hidden, (is_lstm ? 4 : 3) * args->hidden};
    for (int64_t index = 0; index < layers && !graph_failed(graph); index++) {
        sspfw_node *directions[2];
        for (int i = 0; i <= (args->bidirectional != 0); i++) {
            layer.reverse = i;
            directions[i] = add_direction(graph, x, layer, index);
        }
        x = args->bidirectional && !graph_failed(graph) ? concatenation(graph, 1, directions, 2)
                                                        : directions[0];
    }
    return end_layer(graph, x);
}
