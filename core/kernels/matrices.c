/* Transposition, and the products of a matrix and a vector. */
#include "core/kernels/tuned.h"

/* Interleaving the first half of the lines with the second, log2(LANES) times, transposes a square. */
INLINE void transpose_square(float *out, int64_t out_step, const float *x, int64_t step, int64_t rows,
                             int64_t columns) {
    vector lines[LANES], mixed[LANES];
    UNROLLED for (int i = 0; i < LANES; i++) {
        lines[i] = i < rows ? load(x + i * step, columns) : splat(0);
    }
    UNROLLED for (int round = 0; round < __builtin_ctz(LANES); round++) {
        UNROLLED for (int i = 0; i < LANES / 2; i++) {
            mixed[2 * i] = SHUFFLE(lines[i], lines[i + LANES / 2], LOW_HALVES);
            mixed[2 * i + 1] = SHUFFLE(lines[i], lines[i + LANES / 2], HIGH_HALVES);
        }
        UNROLLED for (int i = 0; i < LANES; i++) {
            lines[i] = mixed[i];
        }
    }
    UNROLLED for (int i = 0; i < LANES; i++) {
        if (i < columns)
            store(out + i * out_step, lines[i], rows);
    }
}

/* A band is as wide as a cache line of the output, so that narrow vectors too fill a line in one visit. */
void FOR_THIS_WIDTH(transpose)(float *out, int64_t out_step, const float *x, int64_t step, int64_t rows,
                               int64_t columns) {
    enum {
        BAND = 16
    };
    for (int64_t band = 0; band < rows; band += BAND)
        for (int64_t j = 0; j < columns; j += LANES)
            for (int64_t i = band; i < MIN(band + BAND, rows); i += LANES) {
                float *to = out + j * out_step + i;
                const float *from = x + i * step + j;
                if (rows - i >= LANES && columns - j >= LANES)
                    transpose_square(to, out_step, from, step, LANES, LANES);
                else
                    transpose_square(to, out_step, from, step, rows - i, columns - j);
            }
}

/* `height` is a compile-time constant of at most 4. The rows share their loads of `factors`. */
INLINE void matvec_rows(float *out, int64_t step, float start, const float *x, const float *factors,
                        int height, int64_t columns) {
    const int64_t tail = columns & (LANES - 1), whole = columns - tail;
    const vector last_factors = load(factors + whole, tail);
    vector sums[4];
    UNROLLED for (int i = 0; i < height; i++) {
        sums[i] = load(x + i * columns + whole, tail) * last_factors;
    }
    for (int64_t j = 0; j < whole; j += LANES) {
        const vector factor = load(factors + j, LANES);
        UNROLLED for (int i = 0; i < height; i++) {
            sums[i] += load(x + i * columns + j, LANES) * factor;
        }
    }
    UNROLLED for (int i = 0; i < height; i++) {
        out[i * step] = start + sum_lanes(sums[i]);
    }
}

void FOR_THIS_WIDTH(matvec)(float *out, int64_t step, float start, const float *x, const float *factors,
                            int64_t rows, int64_t columns) {
    int64_t i = 0;
    for (; i + 4 <= rows; i += 4)
        matvec_rows(out + i * step, step, start, x + i * columns, factors, 4, columns);
    for (; i < rows; i++)
        matvec_rows(out + i * step, step, start, x + i * columns, factors, 1, columns);
}

/* Computes `vectors` vectors of the output, of `lanes` floats each. `vectors` is a compile-time constant. */
INLINE void matvec_transposed_strip(float *out, const float *x, const float *factors, int64_t step,
                                    int64_t rows, int64_t columns, int vectors, int64_t lanes) {
    vector sums[4] = {{0}};
    for (int64_t i = 0; i < rows; i++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            sums[v] += load(x + i * columns + v * LANES, lanes) * factors[i * step];
        }
    }
    UNROLLED for (int v = 0; v < vectors; v++) {
        store(out + v * LANES, sums[v], lanes);
    }
}

void FOR_THIS_WIDTH(matvec_transposed)(float *out, const float *x, const float *factors, int64_t step,
                                       int64_t rows, int64_t columns) {
    int64_t j = 0;
    for (; j + 4 * LANES <= columns; j += 4 * LANES)
        matvec_transposed_strip(out + j, x + j, factors, step, rows, columns, 4, LANES);
    for (; j < columns; j += LANES)
        matvec_transposed_strip(out + j, x + j, factors, step, rows, columns, 1, columns - j);
}
