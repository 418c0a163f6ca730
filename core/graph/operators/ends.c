/* Where a graph meets the host: the batch, the output, the loss and the metrics. */
#include <string.h>

#include "core/graph/operators/operators.h"

/* ---- The batch ---- */

/* A vocabulary has at most 2^24 tokens, so a float holds each exactly. */
static void read_tokens(const void *state, const struct call *call) {
    (void)state;
    for (int64_t i = 0; i < call->count; i++)
        call->output[i] = (float)call->pass->batch->tokens[i];
}

static void read_classes(const void *state, const struct call *call) {
    const int64_t classes = *(const int64_t *)state;
    clear_floats(call->output, call->count);
    for (int64_t i = 0; i < call->count / classes; i++) {
        const float label = call->pass->batch->y[i];
        if (label >= 0 && label < (float)classes)
            call->output[i * classes + (int64_t)label] = 1;
    }
}

static sspfw_node row_shape(const sspfw_data *data) {
    sspfw_node shape = {.rank = MAX(data->rank, 1), .batched = 1, .shape = {(int64_t)data->features}};
    for (uint32_t axis = 0; axis < data->rank; axis++)
        shape.shape[axis] = (int64_t)data->shape[axis];
    return shape;
}

static sspfw_node *features(struct graph *graph) {
    if (graph->public.data->vocabulary)
        return graph_refuse(
            graph, "cannot be used: the dataset's rows are tokens, and it takes only floats; %s",
            graph->public.where ? "use a model for tokens, such as `gpt`"
                                : "read them with sspfw_tokens, and pass them to sspfw_embedding");
    const sspfw_node shape = row_shape(graph->public.data);
    struct value *value = value_create(graph, &shape);
    value->buffer = buffer_in(graph, &graph->vectors.features, 0);
    /* Either layout describes an image of one channel, but a layer's weights lie in the order of this one. */
    const bool is_grey = shape.rank == 2 || (shape.rank == 3 && shape.shape[0] == 1);
    return node_interleaved(graph, value, shape, is_grey ? 1 : value->floats);
}

static sspfw_node *tokens(struct graph *graph) {
    static const struct operation_kind kind = {.forward = read_tokens};
    if (!graph->public.data->vocabulary)
        return graph_refuse(graph,
                            "needs a dataset of tokens, such as `text` or `tokens`, and this one has floats");
    graph->public.setup->accepts_tokens = 1;
    const sspfw_node shape = row_shape(graph->public.data);
    return node_create(graph, operation_append(graph, &kind, shape, NULL, 0)->output, shape);
}

static void read_numbers(const void *state, const struct call *call) {
    const int64_t first = *(const int64_t *)state, count = call->operation->output->floats;
    for (int64_t row = 0; row < call->rows; row++)
        for (int64_t i = 0; i < count; i++)
            call->output[row * count + i] = call->pass->batch->values[row][first + i];
}

static sspfw_node *fields(struct graph *graph, bool numeric) {
    static const struct operation_kind kind = {.forward = read_numbers, .size = sizeof(int64_t)};
    const sspfw_data *data = graph->public.data;
    const sspfw_node shape = {1, 1, {(int64_t)(numeric ? data->numeric_fields : data->categorical_fields)}};
    if (shape.shape[0] == 0)
        return graph_refuse(graph, "needs a table with `encode: sparse` and a column of %s",
                            numeric ? "numbers" : "categories");
    graph->public.setup->accepts_sparse = 1;
    if (!numeric)
        return node_create(graph, value_create(graph, &shape), shape);
    const struct operation *operation = operation_append(graph, &kind, shape, NULL, 0);
    *(int64_t *)operation->state = (int64_t)data->categorical_fields;
    return node_create(graph, operation->output, shape);
}

static sspfw_node *targets(struct graph *graph) {
    static const struct operation_kind kind = {.forward = read_classes, .size = sizeof(int64_t)};
    const sspfw_data *data = graph->public.data;
    sspfw_node shape = {.rank = data->positions ? 2 : 1, .batched = 1, .shape = {(int64_t)data->positions}};
    shape.shape[shape.rank - 1] = (int64_t)data->outputs;
    struct value *value = NULL;
    if (data->task == SSPFW_REGRESSION) {
        value = value_create(graph, &shape);
        value->buffer = buffer_in(graph, &graph->vectors.targets, 0);
    } else {
        const struct operation *operation = operation_append(graph, &kind, shape, NULL, 0);
        *(int64_t *)operation->state = (int64_t)data->outputs;
        value = operation->output;
    }
    value->from_targets = true;
    return node_create(graph, value, shape);
}

sspfw_node *graph_input(sspfw_graph *public, const char *site, uint32_t which) {
    static const char *const names[] = {"features", "tokens", "categories", "numbers", "targets"};
    struct graph *graph = graph_of(public);
    which = MIN(which, SSPFW_TARGETS);
    if (!begin_operator(graph, site, names[which]))
        return graph->failure;
    if (!graph->inputs[which])
        graph->inputs[which] = which == SSPFW_FEATURES  ? features(graph)
                               : which == SSPFW_TOKENS  ? tokens(graph)
                               : which == SSPFW_TARGETS ? targets(graph)
                                                        : fields(graph, which == SSPFW_NUMBERS);
    return graph->inputs[which];
}

/* ---- The output ---- */

static void copy_output(const void *state, const struct call *call) {
    (void)state;
    if (call->output != call->in[0].data)
        memcpy(call->output, call->in[0].data, (size_t)call->count * sizeof(float));
}

static bool check_output(struct graph *graph, const sspfw_node *output) {
    const sspfw_model_setup *setup = graph->public.setup;
    const int64_t positions = (int64_t)setup->data->positions;
    const sspfw_node needed = positions ? (sspfw_node){2, 1, {positions, (int64_t)setup->outputs / positions}}
                                        : (sspfw_node){1, 1, {(int64_t)setup->outputs}};
    const bool is_transposed = positions && output->rank == 2 && output->shape[0] != positions;
    if (value_of(output)->from_targets)
        graph_refuse(graph, "returns an output that depends on the targets, which prediction does not have");
    else if (!graph->loss && (size_of(output) != (int64_t)setup->outputs || is_transposed))
        graph_refuse(graph, "returns an output of shape %s, but the data and the loss need %s",
                     shape_of(graph, output), shape_of(graph, &needed));
    return !graph_failed(graph);
}

void append_output(struct graph *graph, sspfw_node *output) {
    static const struct operation_kind kind = {.forward = copy_output, .is_sum = true};
    if (begin_operator(graph, NULL, "build") && !output)
        graph_refuse(graph, "returns NULL in place of its output");
    if (!output || !check_input(graph, output) || !check_output(graph, output))
        return;
    graph->public.setup->accepts_weights = 1;
    graph->public.setup->outputs = (uint64_t)size_of(output);
    struct value *value = value_of(batched(graph, row_major(graph, output)));
    graph->output = operation_append(graph, &kind, *output, &value, 1);
    graph->output->phase = PHASE_OUTPUT;
}

/* ---- The loss and the metrics ---- */

struct mean {
    double *loss; /* NULL for a metric */
    uint32_t metric;
};

static float weight_of(const struct call *call, int64_t row) {
    const float *weights = call->pass->batch->weights;
    return weights ? weights[row] : 1;
}

static void take_mean(const void *state, const struct call *call) {
    const struct mean *mean = state;
    const int64_t floats = call->in[0].value->floats;
    double sum = 0;
    for (int64_t row = 0; row < call->rows; row++)
        for (int64_t i = row * floats; i < (row + 1) * floats; i++)
            sum += (double)weight_of(call, row) * call->in[0].data[i];
    *(mean->loss ? mean->loss : &call->pass->metrics[mean->metric]) = sum / (double)(call->rows * floats);
}

static void seed_gradient(const void *state, const struct call *call) {
    (void)state;
    const int64_t floats = call->in[0].value->floats;
    for (int64_t row = 0; row < call->rows; row++)
        for (int64_t i = row * floats; i < (row + 1) * floats; i++)
            call->in[0].gradient[i] = weight_of(call, row) / (float)(call->rows * floats);
}

static struct operation *append_mean(struct graph *graph, sspfw_node *x, struct mean mean) {
    static const struct operation_kind kind = {
        .forward = take_mean, .backward = seed_gradient, .size = sizeof mean};
    struct value *input = value_of(batched(graph, x));
    struct operation *operation = operation_append(graph, &kind, (sspfw_node){.rank = 1}, &input, 1);
    operation->phase = mean.loss ? PHASE_LOSS : PHASE_METRICS;
    *(struct mean *)operation->state = mean;
    return operation;
}

void graph_set_loss(sspfw_graph *public, const char *site, sspfw_node *x) {
    struct graph *graph = graph_of(public);
    if (!begin_operator(graph, site, "set_loss") || !check_input(graph, x))
        return;
    if (graph->loss)
        graph_refuse(graph, "is called twice; add the two losses, and set their sum");
    graph->loss = append_mean(graph, x, (struct mean){.loss = &graph->loss_value});
}

void graph_add_metric(sspfw_graph *public, const char *site, const char *name, sspfw_node *x,
                      uint32_t direction) {
    struct graph *graph = graph_of(public);
    if (begin_operator(graph, site, "add_metric") && check_input(graph, x))
        append_mean(graph, x,
                    (struct mean){.metric = public->setup->add_metric(public->setup, name, direction)});
}
