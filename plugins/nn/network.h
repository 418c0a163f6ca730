/* A neural network as a list of steps: built one layer at a time, then run forward and backward.
 *
 * A layer becomes any number of steps. A flatten needs none, a ReLU joins the step before it where it can,
 * and a residual block has up to six.
 */
#pragma once

#include "plugins/nn/kernels/kernels.h"

/* The upper limit of a layer's `out`. */
#define MAX_UNITS 16777216

/* One row of a step's input or output. In memory it is [height][width][channels]. */
struct shape {
    int64_t channels, height, width;
    bool flat;   /* later layers see a vector; the order in memory is unchanged */
    bool planar; /* the order is [channels][height][width], as in batches and outputs */
};

/* The output of a step, with the shape in which the next step sees it. */
struct step_output {
    struct step *step;
    struct shape shape;
};

struct network {
    const sspfw_host *host;
    sspfw_model_setup *setup; /* while building */
    struct kernels kernels;
    bool winograd;              /* convolutions may use Winograd's method */
    struct step *first, *last;  /* the first stands for the batch, and does nothing */
    struct step_output current; /* what the next step will read */
    float *scratch;             /* temporary memory, which a step may use during one call */
    int64_t scratch_floats;

    /* The layer being built, for messages and for the names of its tensors. */
    const sspfw_value *config;
    char title[64], prefix[24];
};

struct filter {
    int64_t out, kernel, stride, padding;
    bool bias;
};

static inline int64_t shape_floats(struct shape shape) {
    return shape.channels * shape.height * shape.width;
}

/* These build the network. Each returns false after it has reported an error to the host. `prefix` starts the
 * names of the layer's tensors. */
bool network_start(struct network *net, const sspfw_host *host, sspfw_model_setup *setup);
bool network_dense(struct network *net, const char *prefix, int64_t out, bool bias);
bool network_convolution(struct network *net, const char *prefix, struct filter filter);
/* Adds the output of `addend` to its own, unless that is NULL. */
bool network_batch_norm(struct network *net, const char *prefix, struct step *addend);
bool network_activation(struct network *net, enum activation function);
bool network_pool(struct network *net, bool is_max, int64_t height, int64_t width, int64_t stride);
bool network_dropout(struct network *net, double rate, bool whole_channels);
bool network_interleave(struct network *net); /* adds a step if `current` is planar */
void network_flatten(struct network *net);
bool network_finish(struct network *net);

/* Sets the layer being built. */
void network_begin_layer(struct network *net, const sspfw_value *config, uint64_t index, const char *type);

/* Reports that layer and its output's shape to the host. */
void network_end_layer(const struct network *net, const char *type);

/* Reports an error about that layer to the host, and returns false. */
bool network_refuse(const struct network *net, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A model's `forward` and `backward`. `self` points to a struct that starts with a network. */
int32_t network_forward(void *self, const sspfw_pass *pass);
int32_t network_backward(void *self, const sspfw_pass *pass);
