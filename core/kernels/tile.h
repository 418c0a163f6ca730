/* What the two tuned products share. A tile is `height` rows by `width` vectors of c, held in registers. */
#pragma once

#include "core/kernels/product.h"
#include "core/kernels/vector.h"

enum {
    BLOCK_ROWS = 216 /* the most rows that are multiplied by one panel of b */
};

/* Wherever this is used, `height` and `width` are compile-time constants, so that the loops unroll. */
#define FOR_EACH_I_AND_J UNROLLED for (int i = 0; i < height; i++) UNROLLED for (int j = 0; j < width; j++)

/* Hides a value's origin from GCC, which would rewrite the addresses into a form that needs more registers.
 */
#define OPAQUE(value) __asm__("" : "+r"(value))

/* Finishes a tile's sums, [height][width], and stores them from `column` on. */
INLINE void apply_epilogue(vector *sums, const struct product *part, int64_t column, const int64_t *c_offsets,
                           int height, int width, int64_t lanes) {
    if (part->bias)
        FOR_EACH_I_AND_J {
            sums[i * width + j] += load(part->bias + column + j * LANES, lanes);
        }
    if (part->addend)
        FOR_EACH_I_AND_J {
            sums[i * width + j] += load(part->addend + column + c_offsets[i] + j * LANES, lanes);
        }
    if (part->relu)
        FOR_EACH_I_AND_J {
            sums[i * width + j] = relu(sums[i * width + j]);
        }
    if (part->relu_output)
        FOR_EACH_I_AND_J {
            sums[i * width + j] = relu_backward(
                sums[i * width + j], load(part->relu_output + column + c_offsets[i] + j * LANES, lanes));
        }
    float *c = part->c + column;
    FOR_EACH_I_AND_J {
        store(c + c_offsets[i] + j * LANES, sums[i * width + j], lanes);
    }
}

/* If enough of a is 0, computes the first columns of a block of rows, and returns how many. The offsets are
 * those of product_find_rows. */
int64_t FOR_THIS_WIDTH(multiply_skipping_zeros)(const struct product *part, int64_t rows,
                                                const int64_t *a_offsets, const int64_t *c_offsets);
