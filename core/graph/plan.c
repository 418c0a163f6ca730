/* Plans a graph's memory. A buffer is reused as soon as nothing needs what it holds, so that it is still in
 * the cache. What the backward pass reads of the forward pass is never overwritten, so it may run more than
 * once. */
#include "core/graph/graph.h"

static uint64_t floats_in_batch(const struct graph *graph, const struct value *value, int64_t floats) {
    uint64_t total = 0;
    const uint64_t rows = value->batched ? graph->public.setup->max_rows : 1;
    return __builtin_mul_overflow((uint64_t)floats, rows, &total) ? UINT64_MAX : total;
}

static struct graph_buffer *new_buffer(struct graph *graph) {
    struct graph_buffer *buffer = buffer_in(graph, NULL, 0);
    buffer->base = &buffer->memory;
    buffer->next = graph->buffers;
    return graph->buffers = buffer;
}

/* Takes the smallest free buffer that is large enough, or else enlarges the largest. A dedicated buffer is
 * always a new one. */
static struct graph_buffer *acquire(struct graph *graph, uint64_t floats, bool is_dedicated) {
    struct graph_buffer *best = NULL;
    for (struct graph_buffer *buffer = graph->buffers; buffer && !is_dedicated; buffer = buffer->next)
        if (buffer->users == 0 &&
            (!best || (best->floats < floats ? buffer->floats > best->floats
                                             : buffer->floats >= floats && buffer->floats < best->floats)))
            best = buffer;
    if (!best)
        best = new_buffer(graph);
    best->users = 1;
    best->floats = MAX(best->floats, floats);
    return best;
}

static void release(struct graph_buffer *buffer) {
    if (buffer)
        buffer->users--;
}

static bool runs_backward(const struct operation *operation) {
    return operation->output->gradient_writers > 0;
}

static bool takes_gradient(const struct operation *operation, const struct operand *operand) {
    return operand->value->needs_gradient && !(operation->kind->reads_ids && operand == operation->inputs);
}

static void count_gradient_writers(const struct graph *graph) {
    for (const struct operation *operation = graph->last; operation; operation = operation->previous) {
        if (operation == graph->output || operation == graph->loss) {
            operation->output->gradient_writers = operation->output->needs_gradient;
            operation->output->gradient_sources = operation == graph->loss ? FROM_LOSS : FROM_OUTPUT;
        }
        EACH_OPERAND(operand, operation) {
            if (!runs_backward(operation) || !takes_gradient(operation, operand))
                continue;
            operand->value->gradient_writers++;
            operand->value->gradient_sources |= operation->output->gradient_sources;
        }
    }
}

/* If another input has the first one's value, its part of the gradient is not there until `backward` ends. */
static bool completes_first_gradient(const struct operation *operation) {
    for (int i = 1; i < operation->input_count; i++)
        if (operation->inputs[i].value == operation->inputs[0].value)
            return false;
    return operation->kind->completes_gradient;
}

/* Each reader of a value adds its part of the gradient to the sum of those before, in a new buffer. The last
 * one applies the backward pass of a fused ReLU, and writes a tensor's gradient in its place. */
static void plan_gradient(struct graph *graph, const struct operation *operation, struct operand *operand) {
    struct value *value = operand->value;
    const bool is_last = --value->gradient_writers == 0;
    const bool masks_itself =
        operation->kind->masks_gradient && operand == operation->inputs && !value->gradient;
    operand->addend_buffer = value->is_sparse ? NULL : value->gradient;
    operand->applies_relu = is_last && is_relu_output(value) && !masks_itself;
    value->is_retained |= operand->applies_relu;
    if (value->is_sparse || (is_last && value->tensor_gradient)) {
        operand->gradient_buffer = value->tensor_gradient;
    } else if (passes_gradient(operation, operand) && !operand->addend_buffer && !operand->applies_relu) {
        operand->gradient_buffer = operation->output_gradient;
        operand->gradient_buffer->users++;
    } else {
        operand->gradient_buffer = acquire(graph, floats_in_batch(graph, value, value->floats), false);
    }
    value->gradient = operand->gradient_buffer;
}

static void plan_backward(struct graph *graph) {
    count_gradient_writers(graph);
    if (graph->output->output->needs_gradient)
        graph->output->output->gradient = buffer_in(graph, &graph->vectors.output_gradient, 0);
    if (graph->loss && graph->loss->output->needs_gradient)
        graph->loss->output->gradient = buffer_in(graph, &graph->vectors.output_gradient, 0); /* never read */
    for (struct operation *operation = graph->last; operation; operation = operation->previous) {
        operation->output_gradient = operation->output->gradient;
        if (!operation->output_gradient)
            continue;
        operation->output->is_retained |= operation->kind->reads_output;
        operation->inputs[0].is_completed = completes_first_gradient(operation);
        EACH_OPERAND(operand, operation) {
            operand->value->is_retained |=
                operation->kind->reads_inputs && !passes_gradient(operation, operand);
            if (takes_gradient(operation, operand))
                plan_gradient(graph, operation, operand);
        }
        EACH_OPERAND(operand, operation) {
            release(operand->addend_buffer);
        }
        release(operation->output_gradient);
    }
}

static void plan_forward(struct graph *graph) {
    /* The output is computed in its place, unless the backward pass needs it to stay as it is. */
    struct value *last = graph->output->inputs[0].value;
    graph->output->output->buffer = buffer_in(graph, &graph->vectors.output, 0);
    if (last->producer && !last->is_retained && last->producer->phase == PHASE_OUTPUT)
        last->buffer = graph->output->output->buffer;
    for (struct operation *operation = graph->first; operation; operation = operation->next) {
        struct value *output = operation->output;
        if (!output->buffer && output->floats > 0) {
            output->buffer =
                acquire(graph, floats_in_batch(graph, output, output->floats), output->is_retained);
            output->buffer->users = output->readers + output->is_retained;
        }
        if (operation->saved_floats > 0)
            operation->saved = acquire(graph, floats_in_batch(graph, output, operation->saved_floats),
                                       operation->output_gradient != NULL);
        if (!operation->output_gradient)
            release(operation->saved);
        EACH_OPERAND(operand, operation) {
            release(operand->value->buffer);
        }
    }
}

void graph_plan(struct graph *graph) {
    const sspfw_host *host = &graph->instance->host;
    if (graph->public.setup->training)
        plan_backward(graph);
    plan_forward(graph);
    uint64_t scratch = 1;
    for (const struct operation *operation = graph->first; operation; operation = operation->next)
        scratch = MAX(scratch, (uint64_t)operation->scratch_floats +
                                   floats_in_batch(graph, operation->output, operation->scratch_per_row));
    graph->scratch = host->allocate(host, scratch, sizeof(float));
    for (struct graph_buffer *buffer = graph->buffers; buffer; buffer = buffer->next)
        buffer->memory = host->allocate(host, buffer->floats, sizeof(float));
}
