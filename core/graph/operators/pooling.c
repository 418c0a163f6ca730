/* Max and average pooling. */
#include "core/graph/operators/operators.h"

static struct pooling pooling_for(const void *state, const struct call *call) {
    struct pooling pooling = *(const struct pooling *)state;
    pooling.rows = call->rows;
    pooling.after_relu = is_relu_output(call->in[0].value);
    pooling.argmax = (int32_t *)call->saved;
    return pooling;
}

static void forward(const void *state, const struct call *call) {
    const struct pooling pooling = pooling_for(state, call);
    call->ops->pool(&pooling, call->output, call->in[0].data);
}

static void backward(const void *state, const struct call *call) {
    const struct pooling pooling = pooling_for(state, call);
    call->ops->pool_backward(&pooling, call->in[0].gradient, call->output_gradient);
}

sspfw_node *graph_pool(sspfw_graph *public, const char *site, uint32_t type, const sspfw_pool_args *args) {
    static const struct operation_kind average = {.forward = forward,
                                                  .backward = backward,
                                                  .size = sizeof(struct pooling)},
                                       maximum = {.forward = forward,
                                                  .backward = backward,
                                                  .size = sizeof(struct pooling),
                                                  .masks_gradient = true};
    struct graph *graph = graph_of(public);
    sspfw_node *x = args->input;
    const bool is_max = type == SSPFW_MAX_POOL, is_global = type == SSPFW_GLOBAL_AVG_POOL;
    if (!begin_operator(graph, site,
                        is_max      ? "max_pool"
                        : is_global ? "global_avg_pool"
                                    : "avg_pool") ||
        !check_rank(graph, x, 3, "[channels, height, width]"))
        return graph->failure;
    struct pooling pooling = {.channels = x->shape[0],
                              .height = x->shape[1],
                              .width = x->shape[2],
                              .window_height = is_global ? x->shape[1] : args->kernel,
                              .window_width = is_global ? x->shape[2] : args->kernel,
                              .stride = is_global      ? 1
                                        : args->stride ? args->stride
                                                       : args->kernel,
                              .is_max = is_max};
    if (!check_count(graph, "kernel", pooling.window_height) || !check_count(graph, "stride", pooling.stride))
        return graph->failure;
    if (pooling.window_height > pooling.height || pooling.window_width > pooling.width)
        return graph_refuse(graph,
                            "has a kernel of %" PRId64 ", but its input is only %" PRId64 " x %" PRId64
                            "; use a smaller `kernel`, or leave the layer out",
                            args->kernel, pooling.height, pooling.width);
    pooling.out_height = (pooling.height - pooling.window_height) / pooling.stride + 1;
    pooling.out_width = (pooling.width - pooling.window_width) / pooling.stride + 1;
    const sspfw_node shape = {3, 0, {pooling.channels, pooling.out_height, pooling.out_width}};
    struct value *input = value_of(interleaved(graph, x, pooling.channels));
    struct operation *operation = operation_append(graph, is_max ? &maximum : &average, shape, &input, 1);
    *(struct pooling *)operation->state = pooling;
    if (is_max && input->needs_gradient && public->setup->training)
        operation->saved_floats = size_of(&shape);
    return node_interleaved(graph, operation->output, shape, pooling.channels);
}
