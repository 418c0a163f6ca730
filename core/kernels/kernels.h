/* The table of kernels, chosen at run time. Images are [rows][height][width][channels], with no gaps. */
#pragma once

#include "core/kernels/product.h"

#include <sspfw/model.h>

enum activation {
    RELU,
    TANH,
    SIGMOID,
    EXP,
    SQRT,
    GELU,
    SILU,
    LOG
};

/* The derivatives of the other functions are computed from their outputs. */
static inline bool derivative_needs_input(enum activation function) {
    return function >= GELU;
}

enum arithmetic {
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    COPY /* of a; b is not read */
};

/* c = scale * (a `arithmetic` b), or with `accumulate`, c += that. c may be a. */
struct combination {
    enum arithmetic arithmetic;
    float *c;
    const float *a, *b;
    float scale;
    bool accumulate;
};

/* out = (x - center) * scale + shift + other * other_scale. `x` and `other` have a value for each pixel and
 * channel, and the rest have one for each channel. */
struct channel_affine {
    int64_t pixels, channels;
    const float *x, *center, *scale, *shift;
    const float *other;       /* NULL for 0 */
    const float *other_scale; /* NULL for 1 */
    bool relu;
};

/* For each channel, `sums` gets the sum of u - u_center, and `products` that of (u - u_center) * (x -
 * x_center). */
struct channel_sums {
    int64_t pixels, channels;
    const float *u, *u_center; /* the center may be NULL, for 0 */
    const float *x, *x_center;
    double *sums, *products;
};

struct pooling {
    int64_t rows, channels, height, width, out_height, out_width;
    int64_t window_height, window_width, stride;
    bool is_max;     /* max pooling; otherwise average pooling */
    bool after_relu; /* the input is a ReLU's output, so a maximum of 0 or less passes no gradient back */
    int32_t *argmax; /* for each output, the position of the maximum in its window; may be NULL in `pool` */
};

/* Dropout draws one random number for each row and channel, which all pixels of that channel share. */
struct dropout {
    int64_t rows, pixels, channels;
    uint64_t key;
    double rate;
};

/* Normalizes each line of x, [lines][width], and then applies a weight and a bias for each column. */
struct normalization {
    int64_t lines, width;
    bool centered; /* layer norm; otherwise RMS norm, which takes the mean as 0 */
    float epsilon;
    const float *x, *weight;
    const float *bias; /* may be NULL */
    float *statistics; /* [lines][2]: the mean and 1 / deviation, which `normalize` writes */
};

/* All but `output` may be NULL. */
struct normalization_gradients {
    const float *output;
    float *x;
    const float *addend;  /* added to that of x */
    float *weight, *bias; /* these are added to */
};

/* The softmax of scale * x down each column of x, [length][columns]. */
struct softmax {
    int64_t length, columns;
    int64_t visible; /* column j has a probability of 0 from line `visible` + j on */
    float scale;     /* above 0 */
    bool logarithmic;
};

/* One step of an LSTM or a GRU for one row. The gates are in PyTorch's order. */
struct cell {
    int64_t width;
    const float *projected; /* the input's part of each gate's sum */
    float *gates; /* the previous output's part. The step leaves its gates here, and `width` more floats */
    float *output;
    const float *previous_gates, *previous_output; /* NULL in the first step */
};

/* The gradients of a cell's members. That of `gates` is by their values before the step. */
struct cell_gradients {
    const float *output;
    float *projected, *gates;
    float *carried; /* [width], from step to step: the gradient that passes through no weights */
};

/* Winograd's method turns a tile of outputs, and the window of inputs that it needs (2 pixels larger), into
 * TILE_POINTS values for each channel. */
enum {
    TILE_SIDE = 4,
    TILE_POINTS = (TILE_SIDE + 2) * (TILE_SIDE + 2),
    TILE_CHANNELS = 16 /* channels are a multiple of this: a cache line, and the widest vector */
};

enum tile_kind {
    INPUT_TILE, /* `from_winograd` adds these to the images, since the windows overlap */
    OUTPUT_TILE,
    WEIGHT_TILE /* the weights, as one image of 3 x 3 */
};

/* A range of tiles in a batch of images. In the Winograd domain they are [TILE_POINTS][count][channels]. */
struct tiling {
    enum tile_kind kind;
    int64_t channels, height, width, padding;
    int64_t tiles_down, tiles_across; /* tiles along each side of an image */
    int64_t first, count;             /* the range of tiles, which are numbered through the whole batch */
    int64_t point_stride;             /* floats from one point to the next */
    const float *bias;                /* `from_winograd` applies `bias` and `relu` to output tiles */
    bool relu;
};

typedef void winograd_transform(const struct tiling *tiling, float *out, const float *in);

/* The memory-bound operations. `out` never overlaps an input, unless a comment allows it. */
struct vector_ops {
    void (*activate)(enum activation function, float *out, const float *x, int64_t count);

    /* out = (gradient + addend) * the function's derivative. `at` is its input or its output, as
     * derivative_needs_input says, or NULL for a derivative of 1. `addend` may be NULL, and `out` may be
     * `gradient`. */
    void (*activate_backward)(enum activation function, float *out, const float *gradient,
                              const float *addend, const float *at, int64_t count);

    /* Along AXES axes, outermost first. A step of 0 repeats a value of a or b, and sums into one value of c.
     */
    void (*combine)(const struct combination *args, const struct axis *axes);
    void (*dropout)(const struct dropout *args, float *out, const float *x); /* `out` may be x */

    void (*channel_affine)(const struct channel_affine *args, float *out);
    void (*channel_sums)(const struct channel_sums *args);
    void (*pool)(const struct pooling *args, float *out, const float *x);
    void (*pool_backward)(const struct pooling *args, float *out, const float *gradient);

    /* The product of a depthwise convolution, in which a has columns too: a[row + term + j] * b[term + j]. */
    void (*multiply_channels)(const struct product *product);

    /* Each `out` here may be the argument after it. */
    void (*softmax)(const struct softmax *args, float *out, const float *x);
    void (*softmax_backward)(const struct softmax *args, float *out, const float *gradient, const float *y);

    void (*normalize)(const struct normalization *args, float *out);
    void (*normalize_backward)(const struct normalization *args,
                               const struct normalization_gradients *gradients);
    void (*lstm)(const struct cell *cell), (*gru)(const struct cell *cell);
    void (*lstm_backward)(const struct cell *cell, const struct cell_gradients *gradients);
    void (*gru_backward)(const struct cell *cell, const struct cell_gradients *gradients);

    winograd_transform *to_winograd, *from_winograd;

    /* out[j * out_step + i] = x[i * step + j] */
    void (*transpose)(float *out, int64_t out_step, const float *x, int64_t step, int64_t rows,
                      int64_t columns);

    /* out[i * step] = start + the sum over j of x[i][j] * factors[j] */
    void (*matvec)(float *out, int64_t step, float start, const float *x, const float *factors, int64_t rows,
                   int64_t columns);

    /* out[j] = the sum over i of x[i][j] * factors[i * step] */
    void (*matvec_transposed)(float *out, const float *x, const float *factors, int64_t step, int64_t rows,
                              int64_t columns);
};

struct kernels;
typedef void multiply_function(const struct kernels *kernels, const struct product *product);

struct kernels {
    multiply_function *multiply;
    const struct vector_ops *ops;
    void *context; /* the private state of `multiply` */
};

/* Fills in `kernels` from the model's option of that name, if it has one. It may lower setup->max_threads. */
int32_t kernels_choose(struct kernels *kernels, const sspfw_host *host, sspfw_model_setup *setup);

/* The implementations. A suffix is the width of a vector in bytes. */
multiply_function multiply_64, multiply_32, multiply_16, multiply_reference;
extern const struct vector_ops ops_64, ops_32, ops_16;
int32_t openblas_start(struct kernels *kernels, const sspfw_host *host, sspfw_model_setup *setup);
