/* The matrix product of two nodes, with broadcasting over the axes before their last two. */
#include "core/graph/operators/operators.h"

struct matmul {
    int64_t rows, depth, columns;    /* a is [rows, depth], and b is [depth, columns] */
    struct axis stack[STRIDED_AXES]; /* the batch, and then the leading axes */
    int stack_axes;
};

/* c, [rows, columns], = or += a b, where a has any steps and b is row-major. */
static void multiply(const struct call *call, float *c, const float *a, const float *b, struct axis rows,
                     struct axis depth, int64_t columns, bool adds) {
    rows.c = depth.b = columns;
    const struct product product = {.a = a,
                                    .b = b,
                                    .c = c,
                                    .rows = {NO_AXIS, NO_AXIS, rows},
                                    .depth = {NO_AXIS, NO_AXIS, depth},
                                    .columns = columns,
                                    .addend = adds ? c : NULL};
    call->kernels->multiply(call->kernels, &product);
}

static void forward(const void *state, const struct call *call) {
    struct matmul sizes = *(const struct matmul *)state;
    struct position at = {0};
    sizes.stack[0].count = call->rows;
    do
        multiply(call, call->output + at.c, call->in[0].data + at.a, call->in[1].data + at.b,
                 (struct axis){sizes.rows, .a = sizes.depth}, (struct axis){sizes.depth, .a = 1},
                 sizes.columns, false);
    while (position_next(&at, sizes.stack, sizes.stack_axes));
}

static void backward(const void *state, const struct call *call) {
    struct matmul sizes = *(const struct matmul *)state;
    const struct operand *a = &call->in[0], *b = &call->in[1];
    struct position at = {0};
    sizes.stack[0].count = call->rows;
    clear_gradient(call, a);
    clear_gradient(call, b);
    do {
        const float *by_output = call->output_gradient + at.c;
        if (a->gradient) {
            call->ops->transpose(call->scratch, sizes.depth, b->data + at.b, sizes.columns, sizes.depth,
                                 sizes.columns);
            multiply(call, a->gradient + at.a, by_output, call->scratch,
                     (struct axis){sizes.rows, .a = sizes.columns}, (struct axis){sizes.columns, .a = 1},
                     sizes.depth, true);
        }
        if (b->gradient)
            multiply(call, b->gradient + at.b, a->data + at.a, by_output, (struct axis){sizes.depth, .a = 1},
                     (struct axis){sizes.rows, .a = sizes.depth}, sizes.columns, true);
    } while (position_next(&at, sizes.stack, sizes.stack_axes));
}

static void list_stack(struct matmul *matmul, const sspfw_node *a, const sspfw_node *b, sspfw_node shape) {
    matmul->stack_axes = (int)shape.rank + 1;
    shape.shape[shape.rank++] = matmul->rows;
    shape.shape[shape.rank++] = matmul->columns;
    const struct view a_view = view_of(a, &shape), b_view = view_of(b, &shape),
                      c_view = view_of(&shape, &shape);
    for (int i = 0; i < matmul->stack_axes; i++)
        matmul->stack[i] =
            (struct axis){i ? shape.shape[i - 1] : 1, a_view.steps[i], b_view.steps[i], c_view.steps[i]};
}

sspfw_node *graph_matmul(sspfw_graph *public, const char *site, sspfw_node *a, sspfw_node *b) {
    static const struct operation_kind kind = {
        .forward = forward, .backward = backward, .size = sizeof(struct matmul), .reads_inputs = true};
    struct graph *graph = graph_of(public);
    if (!begin_operator(graph, site, "matmul") || !check_input(graph, a) || !check_input(graph, b))
        return graph->failure;

    /* A vector counts as one row on the left, and as one column on the right. The result lacks that axis. */
    const sspfw_node left = a->rank == 1 ? (sspfw_node){2, a->batched, {1, a->shape[0]}} : *a;
    const sspfw_node right = b->rank == 1 ? (sspfw_node){2, b->batched, {b->shape[0], 1}} : *b;
    sspfw_node stack;
    if (a->rank == 0 || b->rank == 0 || last_size(&left) != right.shape[right.rank - 2] ||
        !broadcast(&left, &right, 2, &stack))
        return graph_refuse(graph, "cannot multiply %s by %s; it needs [..., m, k] and [..., k, n]",
                            shape_of(graph, a), shape_of(graph, b));
    struct matmul matmul = {
        .rows = left.shape[left.rank - 2], .depth = last_size(&left), .columns = last_size(&right)};
    sspfw_node shape = stack;
    if (a->rank > 1)
        shape.shape[shape.rank++] = matmul.rows;
    if (b->rank > 1)
        shape.shape[shape.rank++] = matmul.columns;
    a = row_major(graph, a);
    b = row_major(graph, b);
    if (!b->batched && right.rank == 2)
        return node_create(graph, value_of(dense(graph, a, value_of(b), NULL, matmul.columns)), shape);
    struct operation *operation = operation_append(graph, &kind, shape, INPUTS(value_of(a), value_of(b)));
    if (!graph_failed(graph))
        list_stack(&matmul, &left, &right, stack);
    *(struct matmul *)operation->state = matmul;
    operation->scratch_floats = matmul.depth * matmul.columns;
    return node_create(graph, operation->output, shape);
}
