/* The interface between a network and each kind of step. */
#pragma once

#include "plugins/nn/network.h"

/* What one call of a step works on. */
struct step_args {
    const sspfw_pass *pass;
    const struct kernels *kernels;
    const struct vector_ops *ops; /* kernels->ops */
    int64_t rows;
    const float *input, *addend;
    float *output, *scratch;

    /* For the backward pass. The steps that read a fused ReLU's output apply its backward pass. */
    const float *output_gradient;
    float *input_gradient;        /* NULL if no earlier step has weights */
    const float *gradient_addend; /* from the input's other readers; only convolutions get one */
    const float *relu_output;     /* the input, if it came from a step with `relu` */
};

struct step_kind {
    void (*forward)(const struct step *step, const struct step_args *args);
    void (*backward)(const struct step *step, const struct step_args *args);
    uint64_t size; /* of `state` */
    bool has_weights;
    bool fuses_relu;          /* `forward` applies step.relu */
    bool fuses_relu_backward; /* `backward` applies step_args.relu_output; otherwise the network does */
};

/* Memory that several steps use in turn. */
struct buffer {
    float *data;
    int64_t floats; /* in a row */
    int users;
};

struct step {
    const struct step_kind *kind;
    void *state;
    uint64_t number;
    struct step *previous, *next;
    struct step *source, *addend; /* the steps whose outputs it reads; `addend` may be NULL */
    struct shape in, out;
    bool relu;
    bool needs_gradient; /* it has weights, or its input depends on some */
    int readers;
    struct buffer *output, *gradient, *input_gradient, *gradient_addend;
};

/* Appends a step that reads net->current, and makes its output current. Returns NULL after an error. */
struct step *network_add(struct network *net, const struct step_kind *kind, struct shape out);

/* Appends a step that turns planar rows into interleaved ones, or the reverse. */
bool network_switch_layout(struct network *net);

/* Declares a tensor whose name is `prefix` and then tensor.name. */
uint64_t network_tensor(const struct network *net, const char *prefix, sspfw_tensor tensor);

static inline void network_reserve_scratch(struct network *net, int64_t floats) {
    net->scratch_floats = MAX(net->scratch_floats, floats);
}

static inline void *network_alloc(const struct network *net, int64_t count, uint64_t size) {
    return net->host->allocate(net->host, (uint64_t)count, size);
}
