/* An operator whose forward and backward passes a plugin supplies. */
#include <sspfw/random.h>

#include "core/graph/operators/operators.h"

struct custom {
    sspfw_custom_args args;
    const sspfw_node *nodes[SSPFW_MAX_INPUTS];
};

static void run(const struct custom *custom, const struct call *call,
                void (*pass)(const sspfw_operands *operands)) {
    const float *inputs[SSPFW_MAX_INPUTS] = {0};
    float *gradients[SSPFW_MAX_INPUTS] = {0}, *scratch = call->scratch;
    for (int i = 0; i < call->operation->input_count; i++) {
        const struct operand *input = &call->in[i];
        inputs[i] = input->data;
        gradients[i] = input->gradient ? input->gradient : scratch;
        if (call->output_gradient && !input->gradient)
            scratch += (input->value->batched ? call->rows : 1) * input->value->floats;
    }
    /* The ids of a sparse embedding must be the same in `touch`, which has only the batch. */
    const sspfw_batch *batch = call->pass->batch;
    const bool gives_ids = call->operation->phase == PHASE_IDS;
    pass(&(sspfw_operands){
        .context = custom->args.context,
        .rows = (uint64_t)call->rows,
        .training = gives_ids ? batch->training : call->pass->training,
        .random = sspfw_random_key(gives_ids ? batch->random : call->pass->random, call->operation->number),
        .count = (uint64_t)call->count,
        .nodes = custom->nodes,
        .inputs = inputs,
        .output = call->output,
        .output_gradient = call->output_gradient,
        .input_gradients = call->output_gradient ? gradients : NULL});
}

static void forward(const void *state, const struct call *call) {
    run(state, call, ((const struct custom *)state)->args.forward);
}

static void backward(const void *state, const struct call *call) {
    run(state, call, ((const struct custom *)state)->args.backward);
}

sspfw_node *graph_custom(sspfw_graph *public, const char *site, const char *name,
                         const sspfw_custom_args *args) {
    static const struct operation_kind forward_only = {.forward = forward, .size = sizeof(struct custom)},
                                       both = {.forward = forward,
                                               .backward = backward,
                                               .size = sizeof(struct custom),
                                               .reads_inputs = true,
                                               .reads_output = true};
    struct graph *graph = graph_of(public);
    const int count =
        begin_operator(graph, site, name ? name : "custom") ? check_inputs(graph, args->inputs) : 0;
    if (count == 0)
        return graph->failure;
    if (!args->forward)
        return graph_refuse(graph, "needs a forward pass");
    struct custom custom = {.args = *args};
    struct value *inputs[SSPFW_MAX_INPUTS];
    for (int i = 0; i < count; i++) {
        custom.nodes[i] = row_major(graph, args->inputs[i]);
        inputs[i] = value_of(custom.nodes[i]);
    }
    const sspfw_node given = shape_from(args->shape), shape = given.rank ? given : *args->inputs[0];
    if (!check_shape(graph, &shape))
        return graph->failure;
    struct operation *operation =
        operation_append(graph, args->backward ? &both : &forward_only, shape, inputs, count);
    *(struct custom *)operation->state = custom;
    for (int i = 0; i < count && operation->output->needs_gradient; i++)
        if (!inputs[i]->needs_gradient)
            *(inputs[i]->batched ? &operation->scratch_per_row : &operation->scratch_floats) +=
                inputs[i]->floats;
    return node_create(graph, operation->output, shape);
}
