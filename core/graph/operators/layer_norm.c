/* Layer norm and RMS norm, and the call that makes any norm. */
#include <float.h>

#include "core/graph/operators/operators.h"

/* Lines that are normalized at once, so that they are still in the first cache for the second pass. */
enum {
    BLOCK_FLOATS = 2048
};

static struct normalization normalization_for(const void *state, const struct call *call) {
    struct normalization normalization = *(const struct normalization *)state;
    normalization.lines *= call->rows;
    normalization.x = call->in[0].data;
    normalization.weight = call->in[1].data;
    normalization.bias = call->in[2].data;
    normalization.statistics = call->saved;
    return normalization;
}

static void forward(const void *state, const struct call *call) {
    const struct normalization all = normalization_for(state, call);
    struct normalization block = all;
    for (int64_t first = 0; first < all.lines; first += block.lines) {
        block.lines = MIN(all.lines - first, BLOCK_FLOATS / all.width + 1);
        block.x = all.x + first * all.width;
        block.statistics = all.statistics + 2 * first;
        call->ops->normalize(&block, call->output + first * all.width);
    }
}

static void backward(const void *state, const struct call *call) {
    const struct normalization normalization = normalization_for(state, call);
    const struct operand *x = &call->in[0];
    clear_gradient(call, &call->in[1]);
    clear_gradient(call, &call->in[2]);
    call->ops->normalize_backward(&normalization, &(struct normalization_gradients){
                                                      call->output_gradient, x->gradient, x->gradient_addend,
                                                      call->in[1].gradient, call->in[2].gradient});
    if (x->relu_output)
        call->ops->activate_backward(RELU, x->gradient, x->gradient, NULL, x->relu_output, call->count);
}

static sspfw_node *layer_norm(struct graph *graph, bool centered, const sspfw_norm_args *args) {
    static const struct operation_kind kind = {.forward = forward,
                                               .backward = backward,
                                               .size = sizeof(struct normalization),
                                               .reads_inputs = true,
                                               .completes_gradient = true};
    const sspfw_node *x = row_major(graph, args->input);
    const int64_t axes = args->axes ? args->axes : 1;
    if (axes < 1 || axes > x->rank)
        return graph_refuse(graph, "spans %" PRId64 " axes, but its input is %s", axes, shape_of(graph, x));
    sspfw_tensor tensor = {.name = tensor_name(graph, "weight"), .rank = (uint32_t)axes, .init_mean = 1};
    for (uint32_t axis = 0; axis < tensor.rank; axis++)
        tensor.shape[axis] = (uint64_t)x->shape[x->rank - tensor.rank + axis];
    struct value *weight = tensor_value(graph, tensor);
    tensor.name = tensor_name(graph, "bias");
    tensor.init_mean = 0;
    struct value *bias = centered && !args->no_bias ? tensor_value(graph, tensor) : NULL;
    struct operation *operation = operation_append(graph, &kind, *x, INPUTS(value_of(x), weight, bias));
    const struct normalization normalization = {.lines = size_between(x, 0, x->rank - tensor.rank),
                                                .width = weight->floats,
                                                .centered = centered,
                                                .epsilon = args->epsilon > 0 ? (float)args->epsilon
                                                           : centered        ? 1e-5F
                                                                             : FLT_EPSILON};
    *(struct normalization *)operation->state = normalization;
    operation->saved_floats = 2 * normalization.lines;
    return node_create(graph, operation->output, *x);
}

sspfw_node *graph_norm(sspfw_graph *public, const char *site, uint32_t type, const char *name,
                       const sspfw_norm_args *args) {
    static const char *const names[] = {"batch_norm", "group_norm", "layer_norm", "rms_norm"};
    struct graph *graph = graph_of(public);
    type = MIN(type, SSPFW_RMS_NORM);
    if (!begin_layer(graph, site, names[type], name) || !check_input(graph, args->input) ||
        !check_scale(graph, "epsilon", args->epsilon))
        return graph->failure;
    if (args->input->rank == 0)
        return graph_refuse(graph, "needs an input with an axis, but has []");
    return end_layer(graph, type < SSPFW_LAYER_NORM ? channel_norm(graph, type, args)
                                                    : layer_norm(graph, type == SSPFW_LAYER_NORM, args));
}
