/* The transforms of Winograd's F(4 x 4, 3 x 3), and their transposes for the backward pass.
 *
 * In one dimension, 4 outputs of a 3-tap filter follow from 6 products, one for each of the interpolation
 * points 0, P, -P, Q, -Q and infinity. A window is transformed down its columns and then along its rows.
 */
#include "core/kernels/tuned.h"

/* Points on either side of 1 keep the coefficients near 1, and so the rounding errors small. */
#define P 0.625F
#define Q 1.5F
#define PP (P * P)
#define QQ (Q * Q)

/* For each point, 1 / the product of its differences from the other finite ones. */
#define SCALE_0 (1 / (PP * QQ))
#define SCALE_P (1 / (2 * PP * (PP - QQ)))
#define SCALE_Q (1 / (2 * QQ * (QQ - PP)))

enum {
    SIDE = TILE_SIDE + 2
};

struct vector_line {
    vector values[SIDE];
};

INLINE int window_side(enum tile_kind kind) {
    return kind == INPUT_TILE ? SIDE : kind == OUTPUT_TILE ? TILE_SIDE : 3;
}

INLINE struct vector_line line_to_winograd(enum tile_kind kind, const vector *x) {
    if (kind == INPUT_TILE) {
        const vector even_p = x[4] - QQ * x[2], odd_p = x[3] - QQ * x[1];
        const vector even_q = x[4] - PP * x[2], odd_q = x[3] - PP * x[1];
        return (struct vector_line){{x[4] - (PP + QQ) * x[2] + PP * QQ * x[0], even_p + P * odd_p,
                                     even_p - P * odd_p, even_q + Q * odd_q, even_q - Q * odd_q,
                                     x[5] - (PP + QQ) * x[3] + PP * QQ * x[1]}};
    }
    if (kind == OUTPUT_TILE) {
        const vector even_p = x[0] + PP * x[2], odd_p = x[1] + PP * x[3];
        const vector even_q = x[0] + QQ * x[2], odd_q = x[1] + QQ * x[3];
        return (struct vector_line){
            {x[0], even_p + P * odd_p, even_p - P * odd_p, even_q + Q * odd_q, even_q - Q * odd_q, x[3]}};
    }
    const vector even_p = SCALE_P * (x[0] + PP * x[2]), odd_p = SCALE_P * P * x[1];
    const vector even_q = SCALE_Q * (x[0] + QQ * x[2]), odd_q = SCALE_Q * Q * x[1];
    return (struct vector_line){
        {SCALE_0 * x[0], even_p + odd_p, even_p - odd_p, even_q + odd_q, even_q - odd_q, x[2]}};
}

INLINE struct vector_line line_from_winograd(enum tile_kind kind, const vector *m) {
    const vector even_p = m[1] + m[2], odd_p = m[1] - m[2], even_q = m[3] + m[4], odd_q = m[3] - m[4];
    if (kind == INPUT_TILE)
        return (struct vector_line){{PP * QQ * m[0], PP * QQ * m[5] - P * QQ * odd_p - Q * PP * odd_q,
                                     -(PP + QQ) * m[0] - QQ * even_p - PP * even_q,
                                     P * odd_p + Q * odd_q - (PP + QQ) * m[5], m[0] + even_p + even_q, m[5]}};
    if (kind == OUTPUT_TILE)
        return (struct vector_line){{m[0] + even_p + even_q, P * odd_p + Q * odd_q, PP * even_p + QQ * even_q,
                                     m[5] + P * PP * odd_p + Q * QQ * odd_q}};
    return (struct vector_line){{SCALE_0 * m[0] + SCALE_P * even_p + SCALE_Q * even_q,
                                 SCALE_P * P * odd_p + SCALE_Q * Q * odd_q,
                                 m[5] + SCALE_P * PP * even_p + SCALE_Q * QQ * even_q}};
}

/* The square of pixels that one tile reads or writes. */
struct window {
    int64_t offset;         /* of its top left pixel in the images; in the padding, it lies outside them */
    uint32_t rows, columns; /* a bit is set for each row and column that lies inside the image */
};

/* Returns a bit for each of a window's positions, from `start` on, that lies within 0 .. size - 1. */
INLINE uint32_t inside_mask(int64_t start, int64_t size) {
    const int64_t first = start < 0 ? -start : 0, end = size - start < SIDE ? size - start : SIDE;
    return (1U << end) - (1U << first);
}

/* Prefetches the pixels that the window below has and this one lacks. The processor does not foresee them. */
INLINE void prefetch_below(const struct tiling *tiling, enum tile_kind kind, const float *images,
                           int64_t offset) {
    const int64_t line = tiling->width * tiling->channels;
    UNROLLED for (int y = 0; y < TILE_SIDE; y++) {
        UNROLLED for (int x = 0; x < TILE_SIDE; x++) {
            prefetch_ahead(images, offset + (window_side(kind) + y) * line + x * tiling->channels);
        }
    }
}

INLINE void window_to_winograd(const struct tiling *tiling, enum tile_kind kind, struct window window,
                               float *points, const float *images) {
    const int side = window_side(kind);
    struct vector_line columns[SIDE];
    UNROLLED for (int x = 0; x < side; x++) {
        struct vector_line column = {0};
        int64_t pixel = window.offset + x * tiling->channels;
        UNROLLED for (int y = 0; y < side; y++, pixel += tiling->width * tiling->channels) {
            if (window.columns >> x & 1 && window.rows >> y & 1)
                column.values[y] = load(images + pixel, LANES);
        }
        columns[x] = line_to_winograd(kind, column.values);
    }
    UNROLLED for (int y = 0; y < SIDE; y++) {
        struct vector_line row;
        UNROLLED for (int x = 0; x < side; x++) {
            row.values[x] = columns[x].values[y];
        }
        row = line_to_winograd(kind, row.values);
        UNROLLED for (int x = 0; x < SIDE; x++, points += tiling->point_stride) {
            store(points, row.values[x], LANES);
        }
    }
}

INLINE void window_from_winograd(const struct tiling *tiling, enum tile_kind kind, struct window window,
                                 float *images, const float *points, vector bias) {
    const int side = window_side(kind);
    struct vector_line rows[SIDE];
    UNROLLED for (int y = 0; y < SIDE; y++) {
        struct vector_line row;
        UNROLLED for (int x = 0; x < SIDE; x++, points += tiling->point_stride) {
            row.values[x] = load(points, LANES);
        }
        rows[y] = line_from_winograd(kind, row.values);
    }
    UNROLLED for (int x = 0; x < side; x++) {
        struct vector_line column;
        UNROLLED for (int y = 0; y < SIDE; y++) {
            column.values[y] = rows[y].values[x];
        }
        column = line_from_winograd(kind, column.values);
        int64_t pixel = window.offset + x * tiling->channels;
        UNROLLED for (int y = 0; y < side; y++, pixel += tiling->width * tiling->channels) {
            if (!(window.columns >> x & 1 && window.rows >> y & 1))
                continue;
            const vector value = column.values[y] + (kind == INPUT_TILE ? load(images + pixel, LANES) : bias);
            store(images + pixel, kind == OUTPUT_TILE && tiling->relu ? relu(value) : value, LANES);
        }
    }
}

/* `kind` and `forward` are compile-time constants. `forward` goes into the Winograd domain. */
INLINE void transform_tiles(const struct tiling *given_tiling, enum tile_kind kind, bool forward, float *out,
                            const float *in) {
    const struct tiling tiling = *given_tiling;
    int64_t across = tiling.first % tiling.tiles_across,
            down = tiling.first / tiling.tiles_across % tiling.tiles_down;
    int64_t row = tiling.first / tiling.tiles_across / tiling.tiles_down;
    for (int64_t tile = 0; tile < tiling.count; tile++) {
        const int64_t top = down * TILE_SIDE - tiling.padding, left = across * TILE_SIDE - tiling.padding;
        struct window window = {((row * tiling.height + top) * tiling.width + left) * tiling.channels,
                                inside_mask(top, tiling.height), inside_mask(left, tiling.width)};
        for (int64_t c = 0; c < tiling.channels; c += LANES, window.offset += LANES) {
            if (kind != WEIGHT_TILE && c % TILE_CHANNELS == 0)
                prefetch_below(&tiling, kind, forward ? in : out, window.offset);
            if (forward)
                window_to_winograd(&tiling, kind, window, out + tile * tiling.channels + c, in);
            else
                window_from_winograd(&tiling, kind, window, out, in + tile * tiling.channels + c,
                                     tiling.bias ? load(tiling.bias + c, LANES) : splat(0));
        }
        if (++across < tiling.tiles_across)
            continue;
        across = 0;
        if (++down == tiling.tiles_down) {
            down = 0;
            row++;
        }
    }
}

INLINE void transform(const struct tiling *tiling, bool forward, float *out, const float *in) {
    if (tiling->kind == INPUT_TILE)
        transform_tiles(tiling, INPUT_TILE, forward, out, in);
    else if (tiling->kind == OUTPUT_TILE)
        transform_tiles(tiling, OUTPUT_TILE, forward, out, in);
    else
        transform_tiles(tiling, WEIGHT_TILE, forward, out, in);
}

void FOR_THIS_WIDTH(to_winograd)(const struct tiling *tiling, float *out, const float *in) {
    transform(tiling, true, out, in);
}

void FOR_THIS_WIDTH(from_winograd)(const struct tiling *tiling, float *out, const float *in) {
    transform(tiling, false, out, in);
}
