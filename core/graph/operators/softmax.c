/* The softmax along an axis. The kernel works down columns, so a last axis is transposed first, in blocks. */
#include "core/graph/operators/operators.h"

enum {
    BLOCK_LINES = 16
};

struct softmax_axis {
    int64_t length, inner; /* the size of the axis, and of all those after it */
    bool logarithmic;
};

/* Runs either pass. `y` is the output, and NULL in the forward pass. */
static void run(const struct softmax_axis *axis, const struct call *call, float *to, const float *from,
                const float *y) {
    const struct vector_ops *ops = call->ops;
    const int64_t length = axis->length;
    struct softmax softmax = {length, axis->inner, length, 1, axis->logarithmic};
    for (int64_t at = 0; at < call->count; at += length * softmax.columns) {
        float *out = to + at;
        const float *in = from + at, *output = y ? y + at : NULL;
        if (axis->inner == 1) {
            softmax.columns = MIN((call->count - at) / length, BLOCK_LINES);
            in = out = call->scratch;
            ops->transpose(out, softmax.columns, from + at, length, softmax.columns, length);
            if (y) {
                ops->transpose(out + length * BLOCK_LINES, softmax.columns, y + at, length, softmax.columns,
                               length);
                output = out + length * BLOCK_LINES;
            }
        }
        if (y)
            ops->softmax_backward(&softmax, out, in, output);
        else
            ops->softmax(&softmax, out, in);
        if (axis->inner == 1)
            ops->transpose(to + at, length, out, softmax.columns, length, softmax.columns);
    }
}

static void forward(const void *state, const struct call *call) {
    run(state, call, call->output, call->in[0].data, NULL);
}

static void backward(const void *state, const struct call *call) {
    run(state, call, call->in[0].gradient, call->output_gradient, call->output);
}

sspfw_node *graph_softmax(sspfw_graph *public, const char *site, sspfw_node *x, int64_t axis,
                          uint32_t logarithmic) {
    static const struct operation_kind kind = {
        .forward = forward, .backward = backward, .size = sizeof(struct softmax_axis), .reads_output = true};
    struct graph *graph = graph_of(public);
    if (!begin_operator(graph, site, logarithmic ? "log_softmax" : "softmax") || !check_input(graph, x) ||
        !check_axis(graph, x, &axis))
        return graph->failure;
    struct value *input = value_of(row_major(graph, x));
    struct operation *operation = operation_append(graph, &kind, *x, &input, 1);
    *(struct softmax_axis *)operation->state =
        (struct softmax_axis){x->shape[axis], size_between(x, (uint32_t)axis + 1, x->rank), logarithmic};
    operation->scratch_floats = 2 * BLOCK_LINES * x->shape[axis];
    return node_create(graph, operation->output, *x);
}
