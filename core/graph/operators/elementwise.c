/* The operators that treat each element alone: activations, arithmetic and dropout. */
#include <sspfw/random.h>
#include <string.h>

#include "core/graph/operators/operators.h"

/* The output of an operation that keeps the shape and the layout of x. */
static sspfw_node *node_like(const struct graph *graph, const struct operation *operation,
                             const sspfw_node *x) {
    return node_interleaved(graph, operation->output, *x, node_of(x)->channels);
}

/* ---- Activations ---- */

_Static_assert((int)SSPFW_RELU == RELU && (int)SSPFW_GELU == GELU && (int)SSPFW_LOG == LOG,
               "the orders are the same");

static void activate(const void *state, const struct call *call) {
    call->ops->activate(*(const enum activation *)state, call->output, call->in[0].data, call->count);
}

static void activate_backward(const void *state, const struct call *call) {
    const enum activation function = *(const enum activation *)state;
    call->ops->activate_backward(function, call->in[0].gradient, call->output_gradient, NULL,
                                 derivative_needs_input(function) ? call->in[0].data : call->output,
                                 call->count);
}

sspfw_node *graph_apply(sspfw_graph *public, const char *site, uint32_t function, sspfw_node *x) {
#define ACTIVATION .forward = activate, .backward = activate_backward, .size = sizeof(enum activation)
    static const struct operation_kind relu = {ACTIVATION, .reads_output = true, .is_relu = true},
                                       by_output = {ACTIVATION, .reads_output = true},
                                       by_input = {ACTIVATION, .reads_inputs = true};
    static const char *const names[] = {"relu", "tanh", "sigmoid", "exp", "sqrt", "gelu", "silu", "log"};
    struct graph *graph = graph_of(public);
    if (!begin_operator(graph, site, function <= LOG ? names[function] : "apply") || !check_input(graph, x))
        return graph->failure;
    if (function > LOG)
        return graph_refuse(graph, "has the unknown function %" PRIu32, function);
    const struct operation_kind *kind = function == RELU                   ? &relu
                                        : derivative_needs_input(function) ? &by_input
                                                                           : &by_output;
    const struct operation *operation = operation_append(graph, kind, *x, INPUTS(value_of(x)));
    *(enum activation *)operation->state = function;
    return node_like(graph, operation, x);
}

/* ---- Arithmetic ---- */

_Static_assert((int)SSPFW_ADD == ADD && (int)SSPFW_DIVIDE == DIVIDE, "the orders are the same");

struct binary {
    enum arithmetic arithmetic;
    sspfw_node shape;
    struct view output, inputs[2];
};

static void binary_forward(const void *state, const struct call *call) {
    const struct binary *binary = state;
    strided_combine(
        call, &binary->shape,
        (struct combination){binary->arithmetic, call->output, call->in[0].data, call->in[1].data, 1, false},
        &binary->output, &binary->inputs[0], &binary->inputs[1]);
}

/* The gradient of a divisor b is -(the sum of gradient * output) / b. */
static void binary_backward(const void *state, const struct call *call) {
    const struct binary *binary = state;
    const enum arithmetic arithmetic = binary->arithmetic;
    for (int i = 0; i < 2; i++) {
        const struct operand *input = &call->in[i];
        if (!input->gradient)
            continue;
        const bool is_divisor = arithmetic == DIVIDE && i == 1;
        const struct combination part = {.arithmetic = is_divisor ? MULTIPLY
                                                       : arithmetic == ADD || arithmetic == SUBTRACT
                                                           ? COPY
                                                           : arithmetic,
                                         .c = input->gradient,
                                         .a = call->output_gradient,
                                         .b = is_divisor ? call->output : call->in[1 - i].data,
                                         .scale = is_divisor || (arithmetic == SUBTRACT && i == 1) ? -1 : 1,
                                         .accumulate = view_repeats(&binary->inputs[i], &binary->shape)};
        if (part.accumulate)
            clear_gradient(call, input);
        strided_combine(call, &binary->shape, part, &binary->inputs[i], &binary->output,
                        part.arithmetic == COPY ? NULL
                        : is_divisor            ? &binary->output
                                                : &binary->inputs[1 - i]);
        if (is_divisor)
            call->ops->combine(
                &(struct combination){DIVIDE, input->gradient, input->gradient, input->data, 1, false},
                (struct axis[]){NO_AXIS,
                                NO_AXIS,
                                {(input->value->batched ? call->rows : 1) * input->value->floats, 1, 1, 1}});
    }
}

bool broadcast(const sspfw_node *a, const sspfw_node *b, uint32_t ignored, sspfw_node *result) {
    const uint32_t rank = MAX(a->rank, b->rank);
    *result = (sspfw_node){.rank = rank - ignored, .batched = a->batched || b->batched};
    for (uint32_t from_end = ignored + 1; from_end <= rank; from_end++) {
        const int64_t a_size = from_end <= a->rank ? a->shape[a->rank - from_end] : 1;
        const int64_t b_size = from_end <= b->rank ? b->shape[b->rank - from_end] : 1;
        if (a_size != b_size && a_size != 1 && b_size != 1)
            return false;
        result->shape[rank - from_end] = MAX(a_size, b_size);
    }
    return true;
}

sspfw_node *graph_arithmetic(sspfw_graph *public, const char *site, uint32_t type, sspfw_node *a,
                             sspfw_node *b) {
#define BINARY .forward = binary_forward, .size = sizeof(struct binary)
    static const struct operation_kind sum = {BINARY, .is_sum = true},
                                       kinds[] = {[ADD] = {BINARY, .backward = binary_backward},
                                                  [SUBTRACT] = {BINARY, .backward = binary_backward},
                                                  [MULTIPLY] = {BINARY, .backward = binary_backward,
                                                                .reads_inputs = true},
                                                  [DIVIDE] = {BINARY, .backward = binary_backward,
                                                              .reads_inputs = true, .reads_output = true}};
    static const char *const names[] = {"add", "subtract", "multiply", "divide"};
    struct graph *graph = graph_of(public);
    sspfw_node shape;
    type = MIN(type, DIVIDE);
    if (!begin_operator(graph, site, names[type]) || !check_input(graph, a) || !check_input(graph, b))
        return graph->failure;
    if (!broadcast(a, b, 0, &shape))
        return graph_refuse(
            graph, "cannot combine %s with %s; from the last axis on, their sizes must be equal or 1",
            shape_of(graph, a), shape_of(graph, b));

    /* If each input is whole or one number, any layout will do, and that of an image is kept. */
    const int64_t size = size_of(&shape);
    const bool any_layout =
        (size_of(a) == size || size_of(a) == 1) && (size_of(b) == size || size_of(b) == 1);
    const sspfw_node *leader = size_of(a) != size || (size_of(b) == size && !is_row_major(b)) ? b : a;
    const int64_t channels = any_layout ? node_of(leader)->channels : size;
    a = size_of(a) == size ? interleaved(graph, a, channels) : row_major(graph, a);
    b = size_of(b) == size ? interleaved(graph, b, channels) : row_major(graph, b);
    const bool is_sum = type == ADD && size_of(a) == size && size_of(b) == size && a->batched == b->batched;
    const struct operation *operation =
        operation_append(graph, is_sum ? &sum : &kinds[type], shape, INPUTS(value_of(a), value_of(b)));
    if (!graph_failed(graph))
        *(struct binary *)operation->state =
            (struct binary){type, shape, view_of(&shape, &shape), {view_of(a, &shape), view_of(b, &shape)}};
    return node_interleaved(graph, operation->output, shape, channels);
}

/* ---- Dropout. The backward pass draws the same numbers again, so no mask is kept. ---- */

static void drop(const void *state, const struct call *call, float *to, const float *from) {
    struct dropout dropout = *(const struct dropout *)state;
    dropout.rows = call->rows;
    dropout.key = sspfw_random_key(call->pass->random, call->operation->number);
    if (call->pass->training)
        call->ops->dropout(&dropout, to, from);
    else
        memcpy(to, from, (size_t)call->count * sizeof(float));
}

static void dropout_forward(const void *state, const struct call *call) {
    drop(state, call, call->output, call->in[0].data);
}

static void dropout_backward(const void *state, const struct call *call) {
    drop(state, call, call->in[0].gradient, call->output_gradient);
}

bool check_dropout(struct graph *graph, double rate) {
    if (!(rate >= 0 && rate < 1))
        graph_refuse(graph, "has a dropout rate of %g, which must be at least 0 and below 1", rate);
    return !graph_failed(graph);
}

sspfw_node *graph_dropout(sspfw_graph *public, const char *site, const sspfw_dropout_args *args) {
    static const struct operation_kind kind = {
        .forward = dropout_forward, .backward = dropout_backward, .size = sizeof(struct dropout)};
    struct graph *graph = graph_of(public);
    sspfw_node *x = args->input;
    if (!begin_operator(graph, site, "dropout") || !check_input(graph, x) || !check_dropout(graph, args->p))
        return graph->failure;
    const int64_t channels = args->channels && x->rank > 1 ? x->shape[0] : size_of(x);
    if (args->channels && x->rank > 1)
        x = interleaved(graph, x, channels);
    struct operation *operation = operation_append(graph, &kind, *x, INPUTS(value_of(x)));
    *(struct dropout *)operation->state =
        (struct dropout){.pixels = size_of(x) / channels, .channels = channels, .rate = args->p};
    operation->is_identity = args->p == 0 || !public->setup->training;
    operation->output->varies = true;
    return node_like(graph, operation, x);
}
