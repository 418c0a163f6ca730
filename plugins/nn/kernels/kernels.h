/* The table of kernels, chosen at run time. Images are [rows][height][width][channels], with no gaps. */
#ifndef PLUGINS_NN_KERNELS_KERNELS_H
#define PLUGINS_NN_KERNELS_KERNELS_H

#include "plugins/nn/kernels/product.h"

#include <sspfw/model.h>

typedef enum {
    RELU,
    TANH,
    SIGMOID
} activation;

/* out = (x - center) * scale + shift + other * other_scale, the four factors being by channel. */
typedef struct {
    int64_t pixels, channels;
    const float *x, *center, *scale, *shift;
    const float *other;       /* NULL for 0 */
    const float *other_scale; /* NULL for 1 */
    bool relu;
} rescaling;

/* By channel, the sums of u - u_center and of (u - u_center) * (x - x_center). */
typedef struct {
    int64_t pixels, channels;
    const float *u, *u_center; /* the center may be NULL, for 0 */
    const float *x, *x_center;
    double *sums, *products;
} moments;

typedef struct {
    int64_t rows, channels, height, width, out_height, out_width;
    int64_t window_height, window_width, stride;
    bool maximum;     /* or else the mean */
    bool gate;        /* a maximum of 0 or less passes no gradient back */
    int32_t *winners; /* for each output, where in its window the maximum was; NULL if not wanted */
} pooling;

/* Each row draws once for each channel, and all its pixels share the draws. */
typedef struct {
    int64_t rows, pixels, channels;
    uint64_t key;
    double rate;
} dropping;

/* Winograd's method. A tile of outputs needs a square of inputs that is 2 larger. */
enum {
    TILE_SIDE = 4,
    TILE_POINTS = (TILE_SIDE + 2) * (TILE_SIDE + 2),
    TILE_CHANNELS = 16 /* channels are a multiple of this: a cache line, and the widest vector */
};

typedef enum {
    OF_INPUTS, /* from points, they are added to the images */
    OF_OUTPUTS,
    OF_TAPS /* the weights, as one image of 3 x 3 */
} tile_role;

/* Some tiles of a batch of images, and their points: [TILE_POINTS][count][channels]. */
typedef struct {
    tile_role role;
    int64_t channels, height, width, padding;
    int64_t down, across; /* the tiles of an image */
    int64_t first, count; /* of the tiles, numbered through the batch */
    int64_t plane;        /* floats from one point to the next */
    const float *bias;    /* these two are for outputs from points */
    bool relu;
} tiling;

typedef void tile_transform(const tiling *job, float *out, const float *in);

/* The operations that memory limits. `out` never overlaps an input, unless a comment allows it. */
typedef struct {
    void (*activate)(activation function, float *out, const float *x, int64_t count);

    /* out = (gradient + addend) * the slope of the function where it gave y. `addend` may be NULL, and `out`
     * may be `gradient`. With y NULL the slope is 1. */
    void (*slope)(activation function, float *out, const float *gradient, const float *addend, const float *y,
                  int64_t count);

    void (*rescale)(const rescaling *job, float *out);
    void (*measure)(const moments *job);
    void (*pool)(const pooling *job, float *out, const float *x);
    void (*unpool)(const pooling *job, float *out, const float *gradient);
    void (*drop)(const dropping *job, float *out, const float *x);

    tile_transform *to_points, *from_points;

    /* out[j][i] = x[i][j] */
    void (*transpose)(float *out, const float *x, int64_t rows, int64_t columns);

    /* out[i * step] = start + the sum over j of x[i][j] * factors[j] */
    void (*dot_rows)(float *out, int64_t step, float start, const float *x, const float *factors,
                     int64_t rows, int64_t columns);

    /* out[j] = the sum over i of x[i][j] * factors[i * step] */
    void (*mix_rows)(float *out, const float *x, const float *factors, int64_t step, int64_t rows,
                     int64_t columns);
} map_kernels;

typedef struct kernels kernels;
typedef void multiplier(const kernels *table, const product *job);

struct kernels {
    multiplier *multiply;
    const map_kernels *maps;
    void *context; /* of `multiply` */
};

#define KERNELS_OPTION                                                                                       \
    {                                                                                                        \
        .name = "kernels", .type = SSPFW_CHOICE, .fallback = "auto",                                         \
        .choices = "auto|avx512|avx2|neon|openblas|reference",                                               \
        .help = "the code that does the arithmetic; auto takes the fastest that the processor can run"       \
    }

/* Fills in the table from that option. It may lower setup->max_threads. A caller that needs only `maps`
 * passes no `setup`. */
int32_t kernels_choose(kernels *table, const sspfw_host *host, sspfw_model_setup *setup);

/* What it chooses from. A number is the bytes in a vector. */
multiplier multiply_64, multiply_32, multiply_16, multiply_reference;
tile_transform to_points_64, to_points_32, to_points_16, from_points_64, from_points_32, from_points_16;
extern const map_kernels maps_64, maps_32, maps_16;
int32_t openblas_start(kernels *table, const sspfw_host *host, sspfw_model_setup *setup);

#endif
