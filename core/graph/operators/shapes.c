/* The operators that move or sum elements: layouts, reshape, transpose, slice, concatenate, sum and mean. */
#include "core/graph/operators/operators.h"

/* What one input gives to the output: scale * from goes to `to`, at each element of `shape`. */
struct move {
    sspfw_node shape;
    struct view from, to;
    float scale;
};

static void move_forward(const void *state, const struct call *call) {
    const struct move *move = *(struct move *const *)state;
    for (int i = 0; i < call->operation->input_count; i++, move++) {
        const bool sums = view_repeats(&move->to, &move->shape);
        if (sums)
            clear_floats(call->output, call->count);
        strided_combine(call, &move->shape,
                        (struct combination){COPY, call->output, call->in[i].data, NULL, move->scale, sums},
                        &move->to, &move->from, NULL);
    }
}

static void move_backward(const void *state, const struct call *call) {
    const struct move *move = *(struct move *const *)state;
    for (int i = 0; i < call->operation->input_count; i++, move++) {
        const struct operand *input = &call->in[i];
        const bool sums = view_repeats(&move->from, &move->shape);
        if (sums || size_of(&move->shape) < input->value->floats)
            clear_gradient(call, input);
        if (input->gradient)
            strided_combine(
                call, &move->shape,
                (struct combination){COPY, input->gradient, call->output_gradient, NULL, move->scale, sums},
                &move->from, &move->to, NULL);
    }
}

static struct value *append_moves(struct graph *graph, sspfw_node shape, struct value *const *inputs,
                                  const struct move *moves, int count) {
    static const struct operation_kind kind = {
        .forward = move_forward, .backward = move_backward, .size = sizeof moves};
    const struct operation *operation = operation_append(graph, &kind, shape, inputs, count);
    struct move *copies = *(struct move **)operation->state =
        arena_alloc(graph->arena, (uint64_t)count, sizeof *moves);
    for (int i = 0; i < count; i++)
        copies[i] = moves[i];
    return operation->output;
}

static sspfw_node *append_move(struct graph *graph, const sspfw_node *x, sspfw_node shape, struct move move) {
    return node_create(graph, append_moves(graph, shape, &node_of(x)->value, &move, 1), shape);
}

struct value *rearrange(struct graph *graph, struct value *value, sspfw_node shape, struct view from,
                        struct view to) {
    return append_moves(graph, shape, &value, &(struct move){shape, from, to, 1}, 1);
}

/* ---- Layouts ---- */

/* Transposes each row of x, which lies as [lines][the rest]. */
static struct value *transpose_rows(struct graph *graph, const sspfw_node *x, int64_t lines) {
    const sspfw_node shape = {2, x->batched, {lines, value_of(x)->floats / lines}};
    const struct view from = view_of(&shape, &shape);
    return rearrange(graph, value_of(x), shape, from, (struct view){.steps = {from.steps[0], 1, lines}});
}

sspfw_node *row_major(struct graph *graph, sspfw_node *x) {
    struct graph_node *node = node_of(x);
    if (is_row_major(x))
        return x;
    if (!node->converted)
        node->converted = node_create(graph, transpose_rows(graph, x, node->pixels), *x);
    return node->converted;
}

sspfw_node *interleaved(struct graph *graph, sspfw_node *x, int64_t channels) {
    if (node_of(x)->channels == channels || graph_failed(graph))
        return x;
    struct graph_node *plain = node_of(row_major(graph, x));
    if (channels == 1 || channels == plain->value->floats)
        return node_interleaved(graph, plain->value, *x, channels);
    if (!plain->converted || node_of(plain->converted)->channels != channels)
        plain->converted =
            node_interleaved(graph, transpose_rows(graph, &plain->public, channels), *x, channels);
    return plain->converted;
}

sspfw_node *batched(struct graph *graph, sspfw_node *x) {
    sspfw_node shape = *x;
    shape.batched = 1;
    return x->batched
               ? x
               : append_move(graph, x, shape, (struct move){shape, view_of(x, x), view_of(&shape, x), 1});
}

sspfw_node *graph_channels_last(sspfw_graph *public, const char *site, sspfw_node *x) {
    struct graph *graph = graph_of(public);
    if (!begin_operator(graph, site, "channels_last") || !check_input(graph, x))
        return graph->failure;
    return x->rank > 1 ? interleaved(graph, x, x->shape[0]) : x;
}

/* ---- The plugin's operators ---- */

sspfw_node *graph_reshape(sspfw_graph *public, const char *site, sspfw_node *x,
                          const sspfw_shape_args *args) {
    struct graph *graph = graph_of(public);
    if (!begin_operator(graph, site, "reshape") || !check_input(graph, x))
        return graph->failure;
    const sspfw_node given = shape_from(args->shape);
    sspfw_node shape = given;
    int open_sizes = 0;
    bool fits = true;
    for (uint32_t axis = 0; axis < shape.rank; axis++) {
        if (given.shape[axis] == -1 && open_sizes++ == 0 && size_of(&given) != 0)
            shape.shape[axis] = size_of(x) / -size_of(&given);
        fits = fits && shape.shape[axis] > 0;
    }
    if (!fits || size_of(&shape) != size_of(x))
        return graph_refuse(graph, "cannot turn %s into %s; shapes leave out the batch", shape_of(graph, x),
                            shape_of(graph, &given));
    return node_interleaved(graph, value_of(x), shape, node_of(x)->channels);
}

sspfw_node *graph_transpose(sspfw_graph *public, const char *site, sspfw_node *x, int64_t axis,
                            int64_t other_axis) {
    struct graph *graph = graph_of(public);
    if (!begin_operator(graph, site, "transpose") || !check_input(graph, x) || !check_axis(graph, x, &axis) ||
        !check_axis(graph, x, &other_axis))
        return graph->failure;
    if (axis == other_axis)
        return x;
    sspfw_node shape = *x;
    shape.shape[axis] = x->shape[other_axis];
    shape.shape[other_axis] = x->shape[axis];
    /* A matrix in one layout is its transpose in the other. */
    if (x->rank == 2 && is_row_major(x))
        return node_interleaved(graph, value_of(x), shape, shape.shape[0]);
    if (x->rank == 2 && node_of(x)->channels == x->shape[0])
        return node_create(graph, value_of(x), shape);
    const struct view plain = view_of(x, x);
    struct move move = {shape, plain, view_of(&shape, &shape), 1};
    move.from.steps[axis + 1] = plain.steps[other_axis + 1];
    move.from.steps[other_axis + 1] = plain.steps[axis + 1];
    return append_move(graph, row_major(graph, x), shape, move);
}

sspfw_node *graph_slice(sspfw_graph *public, const char *site, sspfw_node *x, int64_t axis, int64_t start,
                        int64_t count) {
    struct graph *graph = graph_of(public);
    if (!begin_operator(graph, site, "slice") || !check_input(graph, x) || !check_axis(graph, x, &axis) ||
        !check_count(graph, "count", count))
        return graph->failure;
    const int64_t first = start < 0 ? start + x->shape[axis] : start;
    if (first < 0 || first > x->shape[axis] - count)
        return graph_refuse(graph,
                            "takes %" PRId64 " positions from %" PRId64 " on along axis %" PRId64
                            ", but its input is %s",
                            count, start, axis, shape_of(graph, x));
    sspfw_node shape = *x;
    shape.shape[axis] = count;
    struct move move = {shape, view_of(x, x), view_of(&shape, &shape), 1};
    move.from.offset = first * move.from.steps[axis + 1];
    return append_move(graph, row_major(graph, x), shape, move);
}

sspfw_node *concatenation(struct graph *graph, uint32_t axis, sspfw_node *const *parts, int count) {
    sspfw_node shape = *parts[0];
    for (int i = 1; i < count; i++) {
        shape.shape[axis] += parts[i]->shape[axis];
        shape.batched |= parts[i]->batched;
    }
    if (!check_size(graph, &shape))
        return graph->failure;
    struct value *inputs[SSPFW_MAX_INPUTS];
    struct move moves[SSPFW_MAX_INPUTS];
    struct view to = view_of(&shape, &shape);
    for (int i = 0; i < count; i++) {
        inputs[i] = value_of(row_major(graph, parts[i]));
        moves[i] = (struct move){*parts[i], view_of(parts[i], parts[i]), to, 1};
        moves[i].shape.batched = shape.batched;
        to.offset += parts[i]->shape[axis] * to.steps[axis + 1];
    }
    return node_create(graph, append_moves(graph, shape, inputs, moves, count), shape);
}

sspfw_node *graph_concatenate(sspfw_graph *public, const char *site, int64_t axis,
                              const sspfw_concatenate_args *args) {
    struct graph *graph = graph_of(public);
    const sspfw_node *first = args->inputs[0];
    const int count = begin_operator(graph, site, "concatenate") ? check_inputs(graph, args->inputs) : 0;
    if (count == 0 || !check_axis(graph, first, &axis))
        return graph->failure;
    for (int i = 1; i < count; i++) {
        const sspfw_node *part = args->inputs[i];
        bool fits = part->rank == first->rank;
        for (uint32_t other = 0; other < first->rank; other++)
            fits = fits && (other == axis || part->shape[other] == first->shape[other]);
        if (!fits)
            return graph_refuse(
                graph, "cannot join %s and %s along axis %" PRId64 "; their other sizes must be equal",
                shape_of(graph, first), shape_of(graph, part), axis);
    }
    return concatenation(graph, (uint32_t)axis, args->inputs, count);
}

sspfw_node *graph_reduce(sspfw_graph *public, const char *site, uint32_t mean,
                         const sspfw_reduce_args *args) {
    struct graph *graph = graph_of(public);
    sspfw_node *x = args->input;
    int64_t axis = args->axis;
    if (!begin_operator(graph, site, mean ? "mean" : "sum") || !check_input(graph, x) ||
        !check_axis(graph, x, &axis))
        return graph->failure;
    sspfw_node shape = *x;
    shape.shape[axis] = 1;
    const struct move move = {*x, view_of(x, x), view_of(&shape, x), mean ? 1 / (float)x->shape[axis] : 1};
    if (!args->keep_axis) {
        shape.rank--;
        for (int64_t later = axis; later < shape.rank; later++)
            shape.shape[later] = x->shape[later + 1];
    }
    return append_move(graph, row_major(graph, x), shape, move);
}
