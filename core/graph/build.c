/* Checking a plugin's calls, and appending values and operations. */
#include "core/graph/build.h"

#include <math.h>

int64_t size_between(const sspfw_node *shape, uint32_t first, uint32_t end) {
    const int64_t limit = INT64_C(1) << 44;
    int64_t size = 1;
    for (uint32_t axis = first; axis < end; axis++)
        if (__builtin_mul_overflow(size, shape->shape[axis], &size) || size > limit || size < -limit)
            size = limit;
    return size;
}

sspfw_node shape_from(const int64_t *sizes) {
    sspfw_node shape = {0};
    for (uint32_t axis = 0; axis < SSPFW_MAX_RANK; axis++) {
        shape.shape[axis] = sizes[axis];
        shape.rank = sizes[axis] != 0 ? axis + 1 : shape.rank;
    }
    return shape;
}

const char *shape_of(const struct graph *graph, const sspfw_node *shape) {
    const char *text = "";
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        text = arena_printf(graph->arena, "%s%s%" PRId64, text, axis ? ", " : "", shape->shape[axis]);
    return arena_printf(graph->arena, "[%s]", text);
}

sspfw_node *graph_refuse(const struct graph *graph, const char *format, ...) {
    char problem[1024];
    FORMAT_ARGUMENTS(problem, format);
    const sspfw_host *host = &graph->instance->host;
    if (graph->public.where) {
        host->fail_at(host, graph->public.where, "%s %s",
                      graph->public.title ? graph->public.title : graph->operator_name, problem);
        return graph->failure;
    }
    const char *subject = arena_printf(graph->arena, "`%s`", graph->operator_name);
    if (graph->layer_name)
        subject = arena_printf(graph->arena, "layer `%s` (%s)", graph->layer_name, graph->operator_name);
    else if (graph->last_layer_name)
        subject = arena_printf(graph->arena, "%s, after layer `%s`,", subject, graph->last_layer_name);
    host->fail_at(host, NULL, "model `%s`%s%s: %s %s", graph->instance->plugin->name,
                  graph->site ? ", at " : "", graph->site ? graph->site : "", subject, problem);
    return graph->failure;
}

bool begin_operator(struct graph *graph, const char *site, const char *operator_name) {
    graph->site = site;
    graph->operator_name = operator_name;
    graph->layer_name = NULL;
    graph->layer_shares = false;
    /* The choice waits for the first call, since a plugin may turn out to use no graph. */
    if (!graph->kernels.ops)
        (void)kernels_choose(&graph->kernels, &graph->instance->host, graph->public.setup);
    return !graph_failed(graph);
}

bool begin_layer(struct graph *graph, const char *site, const char *operator_name, const char *name) {
    if (begin_operator(graph, site, operator_name) && !name)
        graph_refuse(graph, "needs a name");
    graph->layer_name = arena_printf(graph->arena, "%s%s", graph->scope, name ? name : "");
    return !graph_failed(graph);
}

const char *tensor_name(const struct graph *graph, const char *suffix) {
    return arena_printf(graph->arena, "%s%s%s", graph->layer_name, *graph->layer_name ? "." : "", suffix);
}

sspfw_node *end_layer(struct graph *graph, sspfw_node *output) {
    sspfw_model_setup *setup = graph->public.setup;
    graph->last_layer_name = graph->layer_name;
    const char *name = *graph->layer_name ? graph->layer_name : graph->operator_name;
    if (!graph->public.where)
        setup->add_layer(setup, graph->layer_shares ? arena_printf(graph->arena, "%s (shared)", name) : name,
                         output->rank, (const uint64_t *)output->shape);
    return graph_failed(graph) ? graph->failure : output;
}

bool check_input(struct graph *graph, const sspfw_node *x) {
    const sspfw_node *features = graph->inputs[SSPFW_FEATURES];
    if (!x)
        graph_refuse(graph, "was given NULL in place of a node");
    else if (graph->public.data->sparse && features && value_of(x) == value_of(features))
        graph_refuse(graph, "takes only dense rows, and the dataset's are sparse (`libsvm` has an option "
                            "`dense`, and a table `encode`; in a graph, sspfw_embedding reads sparse rows)");
    else if (x == graph->inputs[SSPFW_CATEGORIES])
        graph_refuse(graph, "was given the categories, which only sspfw_embedding can read");
    return x && !graph_failed(graph);
}

int check_inputs(struct graph *graph, sspfw_node *const *inputs) {
    int count = SSPFW_MAX_INPUTS;
    while (count > 1 && !inputs[count - 1])
        count--;
    for (int i = 0; i < count; i++)
        if (!check_input(graph, inputs[i]))
            return 0;
    return count;
}

bool check_range(struct graph *graph, const char *argument, int64_t value, int64_t least, int64_t most) {
    if (value < least || value > most)
        graph_refuse(graph, "has `%s` = %" PRId64 ", which must be from %" PRId64 " to %" PRId64, argument,
                     value, least, most);
    return value >= least && !graph_failed(graph);
}

bool check_count(struct graph *graph, const char *argument, int64_t count) {
    return check_range(graph, argument, count, 1, INT32_MAX);
}

bool check_scale(struct graph *graph, const char *argument, double scale) {
    if (!isfinite(scale) || scale < 0)
        graph_refuse(graph, "has `%s` = %g, which must be finite and not negative", argument, scale);
    return !graph_failed(graph);
}

bool check_shape(struct graph *graph, const sspfw_node *shape) {
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        if (shape->shape[axis] < 1 || shape->shape[axis] > INT32_MAX)
            graph_refuse(graph, "has the shape %s, whose sizes must be from 1 to %d", shape_of(graph, shape),
                         INT32_MAX);
    return !graph_failed(graph);
}

bool check_size(struct graph *graph, const sspfw_node *shape) {
    if (size_of(shape) > INT32_MAX)
        graph_refuse(graph, "would give over %d values for each row, in the shape %s; make it smaller",
                     INT32_MAX, shape_of(graph, shape));
    return !graph_failed(graph);
}

bool check_rank(struct graph *graph, const sspfw_node *x, uint32_t rank, const char *needed) {
    if (check_input(graph, x) && x->rank != rank)
        graph_refuse(graph, "needs an input of shape %s, but has %s", needed, shape_of(graph, x));
    return x && !graph_failed(graph);
}

bool check_axis(struct graph *graph, const sspfw_node *x, int64_t *axis) {
    const int64_t rank = x->rank;
    if (*axis < -rank || *axis >= rank) {
        graph_refuse(graph,
                     "has axis %" PRId64 ", but its input is %s; axes count from 0, and leave out the batch",
                     *axis, shape_of(graph, x));
        return false;
    }
    *axis += *axis < 0 ? rank : 0;
    return true;
}

struct value *value_create(struct graph *graph, const sspfw_node *shape) {
    struct value *value = arena_alloc(graph->arena, 1, sizeof *value);
    *value = (struct value){.floats = size_of(shape), .batched = shape->batched};
    return value;
}

sspfw_node *node_interleaved(const struct graph *graph, struct value *value, sspfw_node shape,
                             int64_t channels) {
    struct graph_node *node = arena_alloc(graph->arena, 1, sizeof *node);
    shape.batched = value->batched;
    for (uint32_t axis = shape.rank; axis < SSPFW_MAX_RANK; axis++)
        shape.shape[axis] = 0;
    *node = (struct graph_node){shape, value, channels, value->floats / channels, NULL};
    return graph_failed(graph) ? graph->failure : &node->public;
}

sspfw_node *node_create(const struct graph *graph, struct value *value, sspfw_node shape) {
    return node_interleaved(graph, value, shape, MAX(value->floats, 1));
}

struct operation *operation_append(struct graph *graph, const struct operation_kind *kind, sspfw_node shape,
                                   struct value *const *inputs, int input_count) {
    check_size(graph, &shape);
    struct operation *operation = arena_alloc(graph->arena, 1, sizeof *operation);
    struct value *output = value_create(graph, &shape);
    *operation = (struct operation){
        .kind = kind,
        .state = arena_alloc(graph->arena, 1, kind->size),
        .previous = graph->last,
        .inputs = arena_alloc(graph->arena, (uint64_t)input_count + 1, sizeof(struct operand)),
        .input_count = input_count,
        .output = output,
        .phase = PHASE_UNUSED};
    output->producer = operation;
    for (int i = 0; i < input_count; i++) {
        struct value *input = operation->inputs[i].value = inputs[i];
        if (!input)
            continue;
        const bool has_gradient = (kind->backward || kind->is_sum) && !(i == 0 && kind->reads_ids);
        output->batched |= input->batched;
        output->from_targets |= input->from_targets;
        output->varies |= input->varies;
        output->needs_gradient |= has_gradient && input->needs_gradient;
    }
    *(graph->last ? &graph->last->next : &graph->first) = operation;
    graph->last = operation;
    return operation;
}
