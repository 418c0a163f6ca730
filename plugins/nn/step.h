/* What each kind of step supplies to a network, and gets from it. */
#ifndef PLUGINS_NN_STEP_H
#define PLUGINS_NN_STEP_H

#include "plugins/nn/network.h"

/* What one call of a step works on. */
typedef struct {
    const sspfw_pass *pass;
    const kernels *table;
    int64_t rows;
    const float *input, *addend;
    float *output, *scratch;

    /* In the backward pass. A step with `relu` finds its gradient gated already, by the steps that read it.
     */
    const float *output_gradient;
    float *input_gradient; /* NULL if nothing before it learns */
    const float *carried;  /* to add to that: what other readers of the input gave. Only for convolutions */
    const float *gate;     /* the input, if it came from a step with `relu` */
} flow;

typedef struct {
    void (*forward)(const step *self, const flow *now);
    void (*backward)(const step *self, const flow *now);
    uint64_t size; /* of `state` */
    bool has_weights;
    bool fuses_relu; /* `forward` heeds step.relu */
    bool fuses_gate; /* `backward` heeds flow.gate; for other kinds the network makes a pass of its own */
} step_kind;

/* Memory that several steps use in turn. */
typedef struct {
    float *data;
    int64_t floats; /* in a row */
    int users;
} buffer;

struct step {
    const step_kind *kind;
    void *state;
    uint64_t number;
    step *previous, *next;
    step *source, *addend; /* whose outputs it reads */
    shape in, out;
    bool relu;
    bool learns; /* it has weights, or its input depends on some */
    int readers;
    buffer *output, *gradient, *input_gradient, *carried;
};

/* Appends a step that reads the tip, and moves the tip to its output. NULL if the instance failed. */
step *network_add(network *net, const step_kind *kind, shape out);

/* The last step, which copies to pass->output in PyTorch's order. */
bool network_add_output(network *net);

/* Gives the steps their buffers. */
bool network_allocate(network *net);

/* Declares a tensor whose name is `prefix` and then tensor.name. */
uint64_t network_tensor(const network *net, const char *prefix, sspfw_tensor tensor);

static inline void network_need_scratch(network *net, int64_t floats) {
    if (net->scratch_floats < floats)
        net->scratch_floats = floats;
}

static inline void *network_memory(const network *net, int64_t count, uint64_t size) {
    return net->host->allocate(net->host, (uint64_t)count, size);
}

#endif
