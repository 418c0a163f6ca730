/* Completes a network: checks its last step, and gives every step its buffers. */
#include "plugins/nn/step.h"

#include <inttypes.h>

/* Three buffers suffice: a step's input, its output, and the other branch of a residual block. */
enum {
    SHARED_BUFFERS = 3
};

static struct buffer *acquire_buffer(struct buffer *shared, struct shape shape) {
    struct buffer *buffer = shared;
    while (buffer->users > 0 && buffer < shared + SHARED_BUFFERS - 1)
        buffer++;
    buffer->users = 1;
    buffer->floats = MAX(buffer->floats, shape_floats(shape));
    return buffer;
}

static void release_buffer(struct buffer *buffer) {
    if (buffer)
        buffer->users--;
}

/* With no backward pass, an output is needed only until its last reader has run. */
static void share_outputs(const struct network *net, struct buffer *shared) {
    for (struct step *step = net->first->next; step != net->last; step = step->next) {
        step->output = acquire_buffer(shared, step->out);
        step->output->users = step->readers;
        release_buffer(step->source->output);
        if (step->addend)
            release_buffer(step->addend->output);
    }
}

static void share_gradients(const struct network *net, struct buffer *shared) {
    for (struct step *step = net->last; step->needs_gradient; step = step->previous) {
        if (step->addend && step->addend->needs_gradient) {
            step->addend->gradient = step->gradient;
            step->gradient->users++;
        }
        if (step->source->needs_gradient) {
            step->gradient_addend = step->source->gradient;
            step->source->gradient = step->input_gradient = acquire_buffer(shared, step->in);
            release_buffer(step->gradient_addend);
        }
        release_buffer(step->gradient);
    }
}

static bool allocate_data(const struct network *net, struct buffer *buffer) {
    buffer->data =
        network_alloc(net, (int64_t)net->setup->max_rows, (uint64_t)buffer->floats * sizeof(float));
    return buffer->data != NULL;
}

static bool allocate_outputs(const struct network *net) {
    for (struct step *step = net->first->next; step != net->last; step = step->next) {
        step->output = network_alloc(net, 1, sizeof(struct buffer));
        if (!step->output)
            return false;
        step->output->floats = shape_floats(step->out);
        if (!allocate_data(net, step->output))
            return false;
    }
    return true;
}

static bool allocate_buffers(struct network *net) {
    struct buffer *shared = network_alloc(net, SHARED_BUFFERS, sizeof(struct buffer));
    net->scratch = network_alloc(net, net->scratch_floats + 1, sizeof(float));
    if (!shared || !net->scratch)
        return false;
    if (net->setup->training) {
        share_gradients(net, shared);
        if (!allocate_outputs(net))
            return false;
    } else {
        share_outputs(net, shared);
    }
    for (int i = 0; i < SHARED_BUFFERS; i++)
        if (shared[i].floats > 0 && !allocate_data(net, &shared[i]))
            return false;
    return true;
}

bool network_finish(struct network *net) {
    const int64_t width = shape_floats(net->current.shape);
    if ((uint64_t)width != net->setup->outputs)
        return network_refuse(net,
                              "ends the network with %" PRId64 " values for each row, but the data and the "
                              "loss need %" PRIu64 "; end with a `linear` that has no `out`",
                              width, net->setup->outputs);
    if (!net->current.step->needs_gradient)
        return network_refuse(net, "ends a network that has no weights to train; add a `linear`");
    /* Steps with weights write interleaved rows. The last step makes them planar, as PyTorch does. */
    return network_switch_layout(net) && allocate_buffers(net);
}
