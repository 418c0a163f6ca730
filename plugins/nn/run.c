/* Plans a network's buffers, and runs its steps forward and backward. */
#include "plugins/nn/step.h"

/* A step's input and output, and the other branch of a residual block. */
enum {
    SHARED_BUFFERS = 3
};

static buffer *take(buffer *shared, shape form) {
    buffer *found = shared;
    while (found->users > 0 && found < shared + SHARED_BUFFERS - 1)
        found++;
    found->users = 1;
    if (found->floats < shape_floats(form))
        found->floats = shape_floats(form);
    return found;
}

static void release(buffer *held) {
    if (held)
        held->users--;
}

/* With no backward pass, an output is needed only until its last reader has run. */
static void share_outputs(const network *net, buffer *shared) {
    for (step *at = net->first->next; at != net->last; at = at->next) {
        at->output = take(shared, at->out);
        at->output->users = at->readers;
        release(at->source->output);
        if (at->addend)
            release(at->addend->output);
    }
}

static void share_gradients(const network *net, buffer *shared) {
    for (step *at = net->last; at->learns; at = at->previous) {
        if (at->addend && at->addend->learns) {
            at->addend->gradient = at->gradient;
            at->gradient->users++;
        }
        if (at->source->learns) {
            at->carried = at->source->gradient;
            at->source->gradient = at->input_gradient = take(shared, at->in);
            release(at->carried);
        }
        release(at->gradient);
    }
}

static bool fill(const network *net, buffer *empty) {
    empty->data = network_memory(net, (int64_t)net->setup->max_rows, (uint64_t)empty->floats * sizeof(float));
    return empty->data != NULL;
}

static bool keep_outputs(const network *net) {
    for (step *at = net->first->next; at != net->last; at = at->next) {
        at->output = network_memory(net, 1, sizeof(buffer));
        if (!at->output)
            return false;
        at->output->floats = shape_floats(at->out);
        if (!fill(net, at->output))
            return false;
    }
    return true;
}

bool network_allocate(network *net) {
    buffer *shared = network_memory(net, SHARED_BUFFERS, sizeof(buffer));
    net->scratch = network_memory(net, net->scratch_floats + 1, sizeof(float));
    if (!shared || !net->scratch)
        return false;
    if (net->setup->training) {
        share_gradients(net, shared);
        if (!keep_outputs(net))
            return false;
    } else {
        share_outputs(net, shared);
    }
    for (int i = 0; i < SHARED_BUFFERS; i++)
        if (shared[i].floats > 0 && !fill(net, &shared[i]))
            return false;
    return true;
}

static const float *output_of(const step *at, const sspfw_pass *pass) {
    return at->output ? at->output->data : pass->batch->x;
}

static flow flow_through(const network *net, const step *at, const sspfw_pass *pass) {
    return (flow){.pass = pass,
                  .table = &net->table,
                  .rows = (int64_t)pass->batch->rows,
                  .input = output_of(at->source, pass),
                  .addend = at->addend ? output_of(at->addend, pass) : NULL,
                  .output = at->output ? at->output->data : pass->output,
                  .scratch = net->scratch};
}

int32_t network_forward(void *self, const sspfw_pass *pass) {
    const network *net = self;
    for (const step *at = net->first->next; at; at = at->next) {
        const flow now = flow_through(net, at, pass);
        at->kind->forward(at, &now);
    }
    return SSPFW_OK;
}

int32_t network_backward(void *self, const sspfw_pass *pass) {
    const network *net = self;
    for (const step *at = net->last; at->learns; at = at->previous) {
        flow now = flow_through(net, at, pass);
        now.output_gradient = at->gradient ? at->gradient->data : pass->output_gradient;
        now.input_gradient = at->input_gradient ? at->input_gradient->data : NULL;
        now.carried = at->carried ? at->carried->data : NULL;
        now.gate = at->source->relu ? now.input : NULL;
        at->kind->backward(at, &now);
        if (now.gate && !at->kind->fuses_gate)
            net->table.maps->slope(RELU, now.input_gradient, now.input_gradient, NULL, now.gate,
                                   now.rows * shape_floats(at->in));
    }
    return SSPFW_OK;
}
