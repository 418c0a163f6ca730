/* A graph's tensors and constants, and the sharing of a tensor between layers. */
#include <string.h>

#include "core/graph/operators/operators.h"

static sspfw_node shape_in_files(const sspfw_tensor *tensor) {
    sspfw_node shape = {.rank = tensor->rank};
    memcpy(shape.shape, tensor->shape, sizeof shape.shape);
    return shape;
}

/* A tensor's view, without the axes of size 1, and with no axes at all if it is row-major. */
static sspfw_node layout_of(const sspfw_tensor *tensor, struct view *view) {
    sspfw_node shape = {0};
    *view = (struct view){0};
    for (uint32_t axis = 0; axis < tensor->view_rank; axis++)
        if (tensor->view_shape[axis] > 1) {
            shape.shape[shape.rank++] = (int64_t)tensor->view_shape[axis];
            view->steps[shape.rank] = (int64_t)tensor->view_strides[axis];
        }
    const struct view plain = view_of(&shape, &shape);
    if (memcmp(view, &plain, sizeof plain) != 0)
        return shape;
    *view = (struct view){0};
    return (sspfw_node){0};
}

/* Where two layers lay a tensor out differently, the later one computes with a copy. */
static struct value *share(struct graph *graph, const struct graph_tensor *known,
                           const sspfw_tensor *tensor) {
    const sspfw_node shape = shape_in_files(tensor), known_shape = shape_in_files(&known->declared);
    struct view view, known_view;
    const sspfw_node layout = layout_of(tensor, &view),
                     known_layout = layout_of(&known->declared, &known_view);
    if (memcmp(&shape, &known_shape, sizeof shape) != 0)
        return value_of(graph_refuse(graph,
                                     "needs `%s` with shape %s, but an earlier layer made it %s; layers of "
                                     "one name share their tensors",
                                     tensor->name, shape_of(graph, &shape), shape_of(graph, &known_shape)));
    const bool same_layout =
        memcmp(&layout, &known_layout, sizeof layout) == 0 && memcmp(&view, &known_view, sizeof view) == 0;
    if (tensor->flags != known->declared.flags || (tensor->flags && !same_layout))
        return value_of(graph_refuse(
            graph, "cannot share `%s`: a sparse tensor or a buffer can be shared only by layers of one kind",
            tensor->name));
    graph->layer_shares = true;
    struct value *value = known->value;
    if (!same_layout && known_layout.rank > 0)
        value = rearrange(graph, value, known_layout, known_view, view_of(&known_layout, &known_layout));
    if (!same_layout && layout.rank > 0)
        value = rearrange(graph, value, layout, view_of(&layout, &layout), view);
    return value;
}

struct value *tensor_value(struct graph *graph, sspfw_tensor tensor) {
    sspfw_model_setup *setup = graph->public.setup;
    const sspfw_node shape = shape_in_files(&tensor);
    if ((double)size_of(&shape) > 1e12)
        graph_refuse(graph, "would have over 10^12 weights in `%s`, of shape %s; make it smaller",
                     tensor.name, shape_of(graph, &shape));
    if (graph_failed(graph))
        return value_of(graph->failure);
    for (const struct graph_tensor *known = graph->tensors; known; known = known->next)
        if (strcmp(known->declared.name, tensor.name) == 0)
            return share(graph, known, &tensor);
    const uint64_t offset = setup->add_tensor(setup, &tensor);
    const bool is_buffer = tensor.flags & SSPFW_TENSOR_BUFFER;
    struct value *value = value_create(graph, &shape);
    value->buffer = buffer_in(graph, is_buffer ? &graph->vectors.buffers : &graph->vectors.weights, offset);
    value->tensor_gradient = is_buffer ? NULL : buffer_in(graph, &graph->vectors.gradient, offset);
    value->needs_gradient = !is_buffer && !setup->is_frozen(setup, tensor.name);
    value->is_sparse = tensor.flags & SSPFW_TENSOR_SPARSE;
    value->varies = true;
    struct graph_tensor *added = arena_alloc(graph->arena, 1, sizeof *added);
    *added = (struct graph_tensor){tensor, value, graph->tensors};
    graph->tensors = added;
    return value;
}

struct value *vector_tensor(struct graph *graph, const char *suffix, int64_t size, double mean,
                            double uniform) {
    return tensor_value(graph, (sspfw_tensor){.name = tensor_name(graph, suffix),
                                              .rank = 1,
                                              .shape = {(uint64_t)size},
                                              .init_mean = mean,
                                              .init_uniform = uniform});
}

sspfw_node *graph_parameter(sspfw_graph *public, const char *site, const char *name,
                            const sspfw_parameter_args *args) {
    struct graph *graph = graph_of(public);
    const sspfw_node shape = shape_from(args->shape);
    if (!begin_layer(graph, site, "parameter", name) || !check_shape(graph, &shape) ||
        !check_scale(graph, "init_uniform", args->init_uniform) ||
        !check_scale(graph, "init_normal", args->init_normal))
        return graph->failure;
    sspfw_tensor tensor = {.name = graph->layer_name,
                           .rank = shape.rank,
                           .init_mean = args->init_mean,
                           .init_uniform = args->init_uniform,
                           .init_normal = args->init_normal};
    memcpy(tensor.shape, shape.shape, sizeof tensor.shape);
    return end_layer(graph, node_create(graph, tensor_value(graph, tensor), shape));
}

sspfw_node *graph_constant(sspfw_graph *public, const char *site, const float *values,
                           const sspfw_shape_args *args) {
    struct graph *graph = graph_of(public);
    const sspfw_host *host = &graph->instance->host;
    const sspfw_node shape = shape_from(args->shape);
    if (!begin_operator(graph, site, "constant") || !check_shape(graph, &shape) || !check_size(graph, &shape))
        return graph->failure;
    if (!values)
        return graph_refuse(graph, "was given NULL in place of its values");
    struct value *value = value_create(graph, &shape);
    struct graph_buffer *buffer = value->buffer = buffer_in(graph, NULL, 0);
    buffer->base = &buffer->memory;
    buffer->memory = host->allocate(host, (uint64_t)value->floats, sizeof(float));
    if (buffer->memory)
        memcpy(buffer->memory, values, (size_t)value->floats * sizeof(float));
    return node_create(graph, value, shape);
}

sspfw_node *graph_scalar(sspfw_graph *public, const char *site, double value) {
    return graph_constant(public, site, &(float){(float)value}, &(sspfw_shape_args){{0}});
}
