/* The transforms of Winograd's F(4 x 4, 3 x 3), and their transposes for the backward pass.
 *
 * Along one side, 4 outputs of a 3-tap filter follow from 6 products, one for each of the points 0, P, -P, Q,
 * -Q and infinity. A square is transformed down its columns and then along its rows.
 */
#include "plugins/nn/kernels/kernels.h"
#include "plugins/nn/kernels/vector.h"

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

typedef struct {
    vector at[SIDE];
} line;

INLINE int side_of(tile_role role) {
    return role == OF_INPUTS ? SIDE : role == OF_OUTPUTS ? TILE_SIDE : 3;
}

INLINE line line_to_points(tile_role role, const vector *x) {
    if (role == OF_INPUTS) {
        const vector even_p = x[4] - QQ * x[2], odd_p = x[3] - QQ * x[1];
        const vector even_q = x[4] - PP * x[2], odd_q = x[3] - PP * x[1];
        return (line){{x[4] - (PP + QQ) * x[2] + PP * QQ * x[0], even_p + P * odd_p, even_p - P * odd_p,
                       even_q + Q * odd_q, even_q - Q * odd_q, x[5] - (PP + QQ) * x[3] + PP * QQ * x[1]}};
    }
    if (role == OF_OUTPUTS) {
        const vector even_p = x[0] + PP * x[2], odd_p = x[1] + PP * x[3];
        const vector even_q = x[0] + QQ * x[2], odd_q = x[1] + QQ * x[3];
        return (line){
            {x[0], even_p + P * odd_p, even_p - P * odd_p, even_q + Q * odd_q, even_q - Q * odd_q, x[3]}};
    }
    const vector even_p = SCALE_P * (x[0] + PP * x[2]), odd_p = SCALE_P * P * x[1];
    const vector even_q = SCALE_Q * (x[0] + QQ * x[2]), odd_q = SCALE_Q * Q * x[1];
    return (line){{SCALE_0 * x[0], even_p + odd_p, even_p - odd_p, even_q + odd_q, even_q - odd_q, x[2]}};
}

INLINE line line_from_points(tile_role role, const vector *m) {
    const vector even_p = m[1] + m[2], odd_p = m[1] - m[2], even_q = m[3] + m[4], odd_q = m[3] - m[4];
    if (role == OF_INPUTS)
        return (line){{PP * QQ * m[0], PP * QQ * m[5] - P * QQ * odd_p - Q * PP * odd_q,
                       -(PP + QQ) * m[0] - QQ * even_p - PP * even_q,
                       P * odd_p + Q * odd_q - (PP + QQ) * m[5], m[0] + even_p + even_q, m[5]}};
    if (role == OF_OUTPUTS)
        return (line){{m[0] + even_p + even_q, P * odd_p + Q * odd_q, PP * even_p + QQ * even_q,
                       m[5] + P * PP * odd_p + Q * QQ * odd_q}};
    return (line){{SCALE_0 * m[0] + SCALE_P * even_p + SCALE_Q * even_q,
                   SCALE_P * P * odd_p + SCALE_Q * Q * odd_q,
                   m[5] + SCALE_P * PP * even_p + SCALE_Q * QQ * even_q}};
}

/* One tile's square of pixels. */
typedef struct {
    int64_t corner;         /* in the images; it may lie outside them */
    uint32_t rows, columns; /* a bit for each that lies inside */
} square;

/* Which of a square's positions, from `start` on, lie within 0 .. size - 1. */
INLINE uint32_t inside(int64_t start, int64_t size) {
    const int64_t first = start < 0 ? -start : 0, end = size - start < SIDE ? size - start : SIDE;
    return (1U << end) - (1U << first);
}

INLINE void square_to_points(const tiling *job, tile_role role, square at, float *points,
                             const float *images) {
    const int side = side_of(role);
    line columns[SIDE];
    UNROLLED for (int x = 0; x < side; x++) {
        line column = {0};
        int64_t pixel = at.corner + x * job->channels;
        UNROLLED for (int y = 0; y < side; y++, pixel += job->width * job->channels) {
            if (at.columns >> x & 1 && at.rows >> y & 1)
                column.at[y] = load(images + pixel, LANES);
        }
        columns[x] = line_to_points(role, column.at);
    }
    UNROLLED for (int y = 0; y < SIDE; y++) {
        line row;
        UNROLLED for (int x = 0; x < side; x++) {
            row.at[x] = columns[x].at[y];
        }
        row = line_to_points(role, row.at);
        UNROLLED for (int x = 0; x < SIDE; x++, points += job->plane) {
            store(points, row.at[x], LANES);
        }
    }
}

INLINE void square_from_points(const tiling *job, tile_role role, square at, float *images,
                               const float *points, vector bias) {
    const int side = side_of(role);
    line rows[SIDE];
    UNROLLED for (int y = 0; y < SIDE; y++) {
        line row;
        UNROLLED for (int x = 0; x < SIDE; x++, points += job->plane) {
            row.at[x] = load(points, LANES);
        }
        rows[y] = line_from_points(role, row.at);
    }
    UNROLLED for (int x = 0; x < side; x++) {
        line column;
        UNROLLED for (int y = 0; y < SIDE; y++) {
            column.at[y] = rows[y].at[x];
        }
        column = line_from_points(role, column.at);
        int64_t pixel = at.corner + x * job->channels;
        UNROLLED for (int y = 0; y < side; y++, pixel += job->width * job->channels) {
            if (!(at.columns >> x & 1 && at.rows >> y & 1))
                continue;
            const vector value = column.at[y] + (role == OF_INPUTS ? load(images + pixel, LANES) : bias);
            store(images + pixel, role == OF_OUTPUTS && job->relu ? rectify(value) : value, LANES);
        }
    }
}

/* `role` and `to_points` are constants. */
INLINE void each_square(const tiling *given, tile_role role, bool to_points, float *out, const float *in) {
    const tiling job = *given;
    int64_t across = job.first % job.across, down = job.first / job.across % job.down;
    int64_t row = job.first / job.across / job.down;
    for (int64_t tile = 0; tile < job.count; tile++) {
        const int64_t top = down * TILE_SIDE - job.padding, left = across * TILE_SIDE - job.padding;
        square at = {((row * job.height + top) * job.width + left) * job.channels, inside(top, job.height),
                     inside(left, job.width)};
        for (int64_t c = 0; c < job.channels; c += LANES, at.corner += LANES)
            if (to_points)
                square_to_points(&job, role, at, out + tile * job.channels + c, in);
            else
                square_from_points(&job, role, at, out, in + tile * job.channels + c,
                                   job.bias ? load(job.bias + c, LANES) : splat(0));
        if (++across < job.across)
            continue;
        across = 0;
        if (++down == job.down) {
            down = 0;
            row++;
        }
    }
}

INLINE void for_role(const tiling *job, bool to_points, float *out, const float *in) {
    if (job->role == OF_INPUTS)
        each_square(job, OF_INPUTS, to_points, out, in);
    else if (job->role == OF_OUTPUTS)
        each_square(job, OF_OUTPUTS, to_points, out, in);
    else
        each_square(job, OF_TAPS, to_points, out, in);
}

void FOR_THIS_WIDTH(to_points)(const tiling *job, float *out, const float *in) {
    for_role(job, true, out, in);
}

void FOR_THIS_WIDTH(from_points)(const tiling *job, float *out, const float *in) {
    for_role(job, false, out, in);
}
