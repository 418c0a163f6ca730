/* Runs a planned graph, forward and backward. */
#include <string.h>

#include "core/graph/graph.h"

static void bind_vectors(struct graph *graph, const sspfw_pass *pass) {
    graph->vectors.features = pass->batch->x;
    graph->vectors.targets = pass->batch->y;
    graph->vectors.weights = (float *)pass->weights;
    graph->vectors.buffers = pass->buffers;
    graph->vectors.gradient = pass->gradient;
    graph->vectors.output = pass->output;
    graph->vectors.output_gradient = pass->output_gradient;
}

static int64_t rows_of(const struct value *value, const sspfw_pass *pass) {
    return value->batched ? (int64_t)pass->batch->rows : 1;
}

static struct call prepare_call(const struct graph *graph, const struct operation *operation,
                                const sspfw_pass *pass) {
    EACH_OPERAND(operand, operation) {
        operand->data = buffer_data(operand->value->buffer);
    }
    const int64_t rows = rows_of(operation->output, pass);
    return (struct call){.pass = pass,
                         .kernels = &graph->kernels,
                         .ops = graph->kernels.ops,
                         .operation = operation,
                         .rows = rows,
                         .count = rows * operation->output->floats,
                         .in = operation->inputs,
                         .addend = fused_addend(operation)->data,
                         .output = buffer_data(operation->output->buffer),
                         .saved = buffer_data(operation->saved),
                         .scratch = graph->scratch};
}

void graph_run(struct graph *graph, const sspfw_pass *pass, enum phase first, enum phase last) {
    bind_vectors(graph, pass);
    for (const struct operation *operation = graph->first; operation && operation->phase <= last;
         operation = operation->next)
        if (operation->phase >= first) {
            const struct call call = prepare_call(graph, operation, pass);
            operation->kind->forward(operation->state, &call);
        }
}

int32_t graph_forward(void *self, const sspfw_pass *pass) {
    struct graph *graph = self;
    graph->loss_has_run = false;
    graph_run(graph, pass, PHASE_IDS, pass->metrics && !graph->loss ? PHASE_METRICS : PHASE_OUTPUT);
    return graph_failed(graph) ? SSPFW_FAILED : SSPFW_OK;
}

/* The loss's gradient starts at its own node, so none comes by way of pass->output_gradient. */
double graph_loss(void *self, const sspfw_pass *pass) {
    struct graph *graph = self;
    graph->loss_has_run = true;
    graph_run(graph, pass, PHASE_LOSS, pass->metrics ? PHASE_METRICS : PHASE_LOSS);
    if (pass->output_gradient)
        memset(pass->output_gradient, 0, pass->batch->rows * graph->public.setup->outputs * sizeof(float));
    return graph->loss_value;
}

static int64_t floats_of(const struct operand *operand, const sspfw_pass *pass) {
    return rows_of(operand->value, pass) * operand->value->floats;
}

/* Does what the operation left undone of an operand's gradient, whose own part is at `part`. */
static void complete_gradient(const struct call *call, const struct operand *operand, const float *part) {
    if (part != operand->gradient || operand->addend_buffer || operand->applies_relu)
        call->ops->activate_backward(RELU, operand->gradient, part, buffer_data(operand->addend_buffer),
                                     operand->applies_relu ? operand->data : NULL,
                                     floats_of(operand, call->pass));
}

/* Operands complete their gradients in the order of the plan, since two may have the same value.
 *
 * The pass starts at the loss if that has run. A worker plugin has no targets for it, and gives a gradient of
 * the output. An operation that only the other start reaches is skipped: its part is 0, where 0 times its
 * derivative might be NaN. */
static void run_backward(const struct graph *graph, const struct operation *operation,
                         const sspfw_pass *pass) {
    struct call call = prepare_call(graph, operation, pass);
    call.output_gradient = buffer_data(operation->output_gradient);
    const bool is_skipped =
        !(operation->output->gradient_sources & (graph->loss_has_run ? FROM_LOSS : FROM_OUTPUT));
    EACH_OPERAND(operand, operation) {
        operand->gradient = buffer_data(operand->gradient_buffer);
        operand->gradient_addend = operand->is_completed ? buffer_data(operand->addend_buffer) : NULL;
        operand->relu_output = operand->is_completed && operand->applies_relu ? operand->data : NULL;
        if (operand->gradient && passes_gradient(operation, operand))
            complete_gradient(&call, operand, call.output_gradient);
        else if (operand->gradient && is_skipped && !operand->value->is_sparse)
            memset(operand->gradient, 0, (size_t)floats_of(operand, pass) * sizeof(float));
    }
    if (operation->kind->backward && !is_skipped)
        operation->kind->backward(operation->state, &call);
    EACH_OPERAND(operand, operation) {
        if (operand->gradient && !passes_gradient(operation, operand) &&
            (is_skipped || !operand->is_completed))
            complete_gradient(&call, operand, operand->gradient);
    }
}

int32_t graph_backward(void *self, const sspfw_pass *pass) {
    struct graph *graph = self;
    bind_vectors(graph, pass);
    for (const struct operation *operation = graph->last; operation; operation = operation->previous)
        if (operation->output_gradient)
            run_backward(graph, operation, pass);
    for (const struct graph_tensor *tensor = graph->tensors; tensor; tensor = tensor->next) {
        const struct value *value = tensor->value;
        if (value->needs_gradient && !value->gradient && !value->is_sparse)
            memset(buffer_data(value->tensor_gradient), 0, (size_t)value->floats * sizeof(float));
    }
    return SSPFW_OK;
}
