/* Embeddings of ids and of sparse rows, and the rows of sparse tables that a batch uses. */
#include <string.h>

#include "core/graph/operators/operators.h"

struct embedding {
    struct instance *instance;
    const char *name;
    int64_t count, width;
    int64_t fields; /* if not 0, that many entries of a sparse row each give their own vector */
};

/* The row for an id. One that the table lacks fails the instance, and gives row 0. */
static uint32_t row_for(struct instance *instance, const char *name, int64_t count, float id) {
    if (id >= 0 && id < (float)count && id == (float)(uint32_t)id)
        return (uint32_t)id;
    instance_fail(
        instance,
        "layer `%s` (embedding) was given the id %g, and has rows for the whole numbers from 0 to %" PRId64,
        name, (double)id, count - 1);
    return 0;
}

static void look_up(const void *state, const struct call *call) {
    const struct embedding *layer = state;
    for (int64_t i = 0; i < call->count / layer->width; i++) {
        const int64_t row = row_for(layer->instance, layer->name, layer->count, call->in[0].data[i]);
        memcpy(call->output + i * layer->width, call->in[1].data + row * layer->width,
               (size_t)layer->width * sizeof(float));
    }
}

static void look_up_backward(const void *state, const struct call *call) {
    const struct embedding *layer = state;
    if (!call->in[1].value->is_sparse)
        clear_gradient(call, &call->in[1]);
    for (int64_t i = 0; i < call->count / layer->width; i++) {
        const int64_t row = row_for(layer->instance, layer->name, layer->count, call->in[0].data[i]);
        call->ops->combine(&(struct combination){COPY, call->in[1].gradient + row * layer->width,
                                                 call->output_gradient + i * layer->width, NULL, 1, true},
                           (struct axis[]){NO_AXIS, NO_AXIS, {layer->width, 1, 1, 1}});
    }
}

/* Adds each entry's row of the table to the output or, in the backward pass, the output's gradient to that
 * row's. */
SSPFW_VECTORIZED static void add_entries(const struct embedding *layer, const sspfw_batch *batch,
                                         float *restrict to, const float *restrict from, bool to_table) {
    const int64_t width = layer->width, fields = layer->fields;
    for (int64_t row = 0; row < (int64_t)batch->rows; row++)
        for (int64_t entry = 0; entry < (fields ? fields : batch->lengths[row]); entry++) {
            const int64_t in_table = batch->columns[row][entry] * width,
                          in_output = (fields ? row * fields + entry : row) * width;
            const float value = batch->values[row][entry];
            for (int64_t i = 0; i < width; i++)
                to[(to_table ? in_table : in_output) + i] +=
                    value * from[(to_table ? in_output : in_table) + i];
        }
}

static void sum_entries(const void *state, const struct call *call) {
    clear_floats(call->output, call->count);
    add_entries(state, call->pass->batch, call->output, call->in[1].data, false);
}

static void sum_entries_backward(const void *state, const struct call *call) {
    if (!call->in[1].value->is_sparse)
        clear_gradient(call, &call->in[1]);
    add_entries(state, call->pass->batch, call->in[1].gradient, call->output_gradient, true);
}

void graph_touch(void *self, const sspfw_batch *batch, sspfw_rows *rows) {
    struct graph *graph = self;
    graph_run(graph, &(sspfw_pass){.batch = batch}, PHASE_IDS, PHASE_IDS);
    for (const struct sparse_lookup *lookup = graph->lookups; lookup; lookup = lookup->next) {
        const struct value *ids = lookup->ids;
        for (uint64_t row = 0; !ids && row < batch->rows; row++)
            rows->mark(rows, lookup->table, batch->columns[row], batch->lengths[row]);
        if (!ids || lookup->operation->phase == PHASE_UNUSED)
            continue;
        const uint64_t count = (ids->batched ? batch->rows : 1) * (uint64_t)ids->floats;
        for (uint64_t i = 0; i < count; i++)
            lookup->rows[i] =
                row_for(graph->instance, lookup->name, lookup->count, buffer_data(ids->buffer)[i]);
        rows->mark(rows, lookup->table, lookup->rows, count);
    }
}

static void add_lookup(struct graph *graph, const struct operation *operation) {
    const sspfw_host *host = &graph->instance->host;
    const struct embedding *layer = operation->state;
    struct value *ids = operation->inputs[0].value;
    if (ids && (ids->varies || ids->from_targets))
        graph_refuse(
            graph,
            "is sparse, so its ids must follow from the batch's inputs alone, with no weights or dropout");
    if (graph_failed(graph))
        return;
    struct sparse_lookup *lookup = arena_alloc(graph->arena, 1, sizeof *lookup);
    *lookup = (struct sparse_lookup){.operation = operation,
                                     .table = operation->inputs[1].value->buffer->offset,
                                     .count = layer->count,
                                     .ids = ids,
                                     .name = layer->name,
                                     .next = graph->lookups};
    graph->lookups = lookup;
    if (ids)
        lookup->rows =
            host->allocate(host, graph->public.setup->max_rows, (uint64_t)ids->floats * sizeof(uint32_t));
    if (ids && ids->producer)
        ids->producer->phase = PHASE_IDS;
}

/* The table's rows, or 0 after a mistake. */
static int64_t count_rows(struct graph *graph, const sspfw_embedding_args *args, bool of_entries) {
    const sspfw_data *data = graph->public.data;
    const int64_t count =
        args->count ? args->count : (int64_t)(of_entries ? data->features : data->vocabulary);
    if (of_entries && count != (int64_t)data->features)
        graph_refuse(graph, "has `count` = %" PRId64 ", but needs a row for each of the %" PRIu64 " features",
                     count, data->features);
    else if (!of_entries && (count < 1 || count > 1 << 24))
        graph_refuse(graph, "needs `.count`, the number of ids, from 1 to %d", 1 << 24);
    else if (!of_entries && args->input->rank == SSPFW_MAX_RANK)
        graph_refuse(graph, "would give more than %d axes", SSPFW_MAX_RANK);
    return graph_failed(graph) ? 0 : count;
}

sspfw_node *graph_embedding(sspfw_graph *public, const char *site, const char *name,
                            const sspfw_embedding_args *args) {
#define EMBEDDING .size = sizeof(struct embedding), .reads_inputs = true, .reads_ids = true
    static const struct operation_kind by_id = {.forward = look_up, .backward = look_up_backward, EMBEDDING},
                                       by_entry = {.forward = sum_entries,
                                                   .backward = sum_entries_backward,
                                                   EMBEDDING};
    struct graph *graph = graph_of(public);
    const sspfw_node *features = graph->inputs[SSPFW_FEATURES], *categories = graph->inputs[SSPFW_CATEGORIES];
    const bool of_fields = categories && args->input == categories;
    const bool of_entries = of_fields || (public->data->sparse && features && args->input == features);
    if (!begin_layer(graph, site, "embedding", name) || (!of_entries && !check_input(graph, args->input)) ||
        !check_count(graph, "width", args->width) || !check_scale(graph, "init_normal", args->init_normal))
        return graph->failure;
    const struct embedding layer = {graph->instance, graph->layer_name, count_rows(graph, args, of_entries),
                                    args->width, of_fields ? args->input->shape[0] : 0};
    if (layer.count == 0)
        return graph->failure;
    struct value *table =
        tensor_value(graph, (sspfw_tensor){.name = tensor_name(graph, "weight"),
                                           .flags = args->sparse ? SSPFW_TENSOR_SPARSE : 0,
                                           .rank = 2,
                                           .shape = {(uint64_t)layer.count, (uint64_t)layer.width},
                                           .init_normal = args->init_normal > 0 ? args->init_normal : 1,
                                           .row_width = args->sparse ? (uint64_t)layer.width : 0});
    struct value *ids = of_entries ? NULL : value_of(row_major(graph, args->input));
    sspfw_node shape = of_entries && !of_fields ? (sspfw_node){.batched = 1} : *args->input;
    shape.shape[shape.rank++] = layer.width;
    const struct operation *operation =
        operation_append(graph, of_entries ? &by_entry : &by_id, shape, INPUTS(ids, table));
    *(struct embedding *)operation->state = layer;
    public->setup->accepts_sparse |= of_entries;
    graph->needs_touch |= of_entries != (args->sparse != 0);
    if (args->sparse)
        add_lookup(graph, operation);
    return end_layer(graph, node_create(graph, operation->output, shape));
}
