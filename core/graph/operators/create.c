/* Builds, simplifies and plans a model's graph. */
#include "core/graph/operators/create.h"

#include "core/graph/operators/operators.h"

enum {
    MAX_SCOPE = 1023
};

PRINTF_LIKE(2, 3) static void set_scope(sspfw_graph *public, const char *format, ...) {
    struct graph *graph = graph_of(public);
    char scope[MAX_SCOPE + 2] = "";
    if (format) {
        FORMAT_ARGUMENTS(scope, format);
    }
    if (begin_operator(graph, NULL, "scope") && (!format || strlen(scope) > MAX_SCOPE))
        graph_refuse(graph, "needs a text of at most %d bytes", MAX_SCOPE);
    graph->scope = arena_strdup(graph->arena, scope);
}

#define LIST_GRAPH_CALL(name) .name = graph_##name,

static struct graph *start_graph(struct instance *instance, sspfw_model_setup *setup) {
    struct graph *graph = arena_alloc(&instance->arena, 1, sizeof *graph);
    struct graph_node *failure = arena_alloc(&instance->arena, 1, sizeof *failure);
    *graph = (struct graph){.public = {.data = setup->data,
                                       .outputs = (int64_t)setup->data->outputs,
                                       .setup = setup,
                                       .scope = set_scope,
                                       EACH_GRAPH_CALL(LIST_GRAPH_CALL)},
                            .instance = instance,
                            .arena = &instance->arena,
                            .scope = "",
                            .failure = &failure->public};
    /* Its sizes are 1, since a plugin may divide by one of them before it returns. */
    const sspfw_node shape = {.rank = SSPFW_MAX_RANK, .shape = {1, 1, 1, 1, 1, 1, 1, 1}};
    *failure = (struct graph_node){shape, value_create(graph, &shape), 1, 1, NULL};
    return graph;
}

void *graph_create(struct instance *instance, sspfw_model_setup *setup, sspfw_model *callbacks) {
    struct graph *graph = start_graph(instance, setup);
    sspfw_node *output = callbacks->build(&instance->host, &graph->public);
    if (!output && callbacks->forward && !graph->tensors)
        return NULL;
    append_output(graph, output);
    if (graph_failed(graph))
        return NULL;
    graph_simplify(graph);
    graph_plan(graph);
    *callbacks = (sspfw_model){.forward = graph_forward,
                               .backward = graph_backward,
                               .loss = graph->loss ? graph_loss : NULL,
                               .touch = graph->lookups && graph->needs_touch ? graph_touch : NULL};
    return graph;
}
