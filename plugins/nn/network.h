/* A neural network as a list of steps: built one layer at a time, then run forward and backward.
 *
 * A layer becomes any number of steps. A flatten needs none, a ReLU joins the step before it where it can,
 * and a residual block has up to six.
 */
#ifndef PLUGINS_NN_NETWORK_H
#define PLUGINS_NN_NETWORK_H

#include "plugins/nn/kernels/kernels.h"

/* The most that a layer's `out` can be. */
#define MOST_UNITS 16777216

/* One row of a step's input or output. In memory it is [height][width][channels]. */
typedef struct {
    int64_t channels, height, width;
    bool flat;   /* later layers see a vector, though nothing has moved */
    bool planar; /* it is [channels][height][width] instead, as batches and outputs are */
} shape;

typedef struct step step;

/* A point in the network, from which the next step reads. */
typedef struct {
    step *source;
    shape form;
} junction;

typedef struct {
    const sspfw_host *host;
    sspfw_model_setup *setup; /* while building */
    kernels table;
    bool winograd;      /* convolutions may use that method */
    step *first, *last; /* the first stands for the batch, and does nothing */
    junction tip;
    float *scratch; /* for any step, during one call */
    int64_t scratch_floats;

    /* The layer being built, for messages and for the names of its tensors. */
    const sspfw_value *where;
    char title[64], prefix[24];
} network;

typedef struct {
    int64_t out, kernel, stride, padding;
    bool bias;
} filter;

static inline int64_t shape_floats(shape form) {
    return form.channels * form.height * form.width;
}

/* Building. Each is false once it has failed the instance. `prefix` starts the names of its tensors. */
bool network_start(network *net, const sspfw_host *host, sspfw_model_setup *setup);
bool network_dense(network *net, const char *prefix, int64_t out, bool bias);
bool network_convolution(network *net, const char *prefix, filter spec);
bool network_batch_norm(network *net, const char *prefix, step *addend); /* adds its output, unless NULL */
bool network_activation(network *net, activation function);
bool network_pool(network *net, bool maximum, int64_t height, int64_t width, int64_t stride);
bool network_dropout(network *net, double rate, bool whole_channels);
bool network_interleave(network *net); /* makes sure that the tip is not planar */
void network_flatten(network *net);
bool network_finish(network *net);

/* Sets the layer being built. */
void network_begin_layer(network *net, const sspfw_value *where, uint64_t index, const char *type);

/* Tells the host of that layer, and of the shape at the tip. */
void network_end_layer(const network *net, const char *type);

/* Fails the instance with a message about that layer. */
bool network_refuse(const network *net, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Running. `self` starts with a network. */
int32_t network_forward(void *self, const sspfw_pass *pass);
int32_t network_backward(void *self, const sspfw_pass *pass);

#endif
