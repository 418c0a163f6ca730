/* The table of kernels, chosen at run time. Images are [rows][height][width][channels], with no gaps. */
#pragma once

#include "plugins/nn/kernels/product.h"

#include <sspfw/model.h>

enum activation {
    RELU,
    TANH,
    SIGMOID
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

    /* out = (gradient + addend) * the derivative of the function at the point where its output was y.
     * `addend` may be NULL, and `out` may be `gradient`. If y is NULL, the derivative is 1. */
    void (*activate_backward)(enum activation function, float *out, const float *gradient,
                              const float *addend, const float *y, int64_t count);

    void (*channel_affine)(const struct channel_affine *args, float *out);
    void (*channel_sums)(const struct channel_sums *args);
    void (*pool)(const struct pooling *args, float *out, const float *x);
    void (*pool_backward)(const struct pooling *args, float *out, const float *gradient);
    void (*dropout)(const struct dropout *args, float *out, const float *x);

    winograd_transform *to_winograd, *from_winograd;

    /* out[j][i] = x[i][j] */
    void (*transpose)(float *out, const float *x, int64_t rows, int64_t columns);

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

#define KERNELS_OPTION                                                                                       \
    {                                                                                                        \
        "kernels", SSPFW_CHOICE,                                                                             \
            .fallback = "auto", .choices = "auto|avx512|avx2|neon|openblas|reference",                       \
            .help = "the code that does the arithmetic; auto takes the fastest that the processor can run"   \
    }

/* Fills in `kernels` from that option, and may lower setup->max_threads. A caller that needs only `ops`
 * passes NULL for `setup`. */
int32_t kernels_choose(struct kernels *kernels, const sspfw_host *host, sspfw_model_setup *setup);

/* The implementations. A suffix is the width of a vector in bytes. */
multiply_function multiply_64, multiply_32, multiply_16, multiply_reference;
winograd_transform to_winograd_64, to_winograd_32, to_winograd_16, from_winograd_64, from_winograd_32,
    from_winograd_16;
extern const struct vector_ops ops_64, ops_32, ops_16;
int32_t openblas_start(struct kernels *kernels, const sspfw_host *host, sspfw_model_setup *setup);
