/* The one heavy operation: a matrix product whose rows and whose sum each run over three strided axes.
 *
 *     c[row + j] = bias[j] + addend[row + j] + the sum over `depth` of a[row + term] * b[term + j]
 *
 * A dense layer needs one axis of each. With three, a convolution and both its gradients are products too,
 * read from the images where they lie.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/param.h>

enum {
    AXES = 3,
    INNER = AXES - 1
};

/* One loop of a product: `count` positions, and the stride in floats through each of the matrices. */
struct axis {
    int64_t count;
    int64_t a, b, c;
};

#define NO_AXIS                                                                                              \
    { .count = 1 }

struct product {
    const float *a, *b;
    float *c;
    struct axis rows[AXES]; /* outermost first; they step through a and c */
    struct axis
        depth[AXES];     /* the axes of the sum; they step through a and b. A count of 0 gives a sum of 0 */
    int64_t columns;     /* the columns, which are contiguous in b and c */
    struct axis repeats; /* `count` further products of this shape, each one stride on in a, b and c */

    /* The epilogue, applied to each sum. Each may be NULL. `addend` and `relu_output` have the layout of c,
     * and `addend` may be c itself. */
    const float *bias, *addend;
    const float *relu_output; /* the backward pass of a ReLU: c is 0 where this is not above 0 */
    bool relu;
};

static inline int64_t axes_count(const struct axis *axes) {
    return axes[0].count * axes[1].count * axes[2].count;
}

static inline bool axes_are_contiguous(const struct axis *outer, const struct axis *inner) {
    return outer->a == inner->count * inner->a && outer->b == inner->count * inner->b &&
           outer->c == inner->count * inner->c;
}

/* Returns the size of the next block: `limit`, except that the last two blocks are equal, so that neither is
 * tiny. */
static inline int64_t next_block_size(int64_t remaining, int64_t limit) {
    if (remaining <= limit)
        return remaining;
    return remaining < 2 * limit ? (remaining + 1) / 2 : limit;
}

/* Returns the same product with contiguous axes merged, and with a long axis innermost in `depth`. */
struct product product_simplify(const struct product *original);

/* Writes the offsets in a and in c of the rows `first` to `first + count - 1`. */
void product_find_rows(const struct product *simplified, int64_t first, int64_t count, int64_t *a_offsets,
                       int64_t *c_offsets);

/* Splits the sum of a simplified product into parts of at most `max_terms` terms, which must be multiplied in
 * order. Start with `*done` at 0, and call until it returns false. There is always at least one part. */
bool product_next_part(const struct product *simplified, int64_t max_terms, int64_t *done,
                       struct product *part);

static inline void product_advance(struct product *product, struct axis step) {
    product->a += step.a;
    product->b += step.b;
    product->c += step.c;
    if (product->addend)
        product->addend += step.c;
    if (product->relu_output)
        product->relu_output += step.c;
}

/* Moves on to the next repeat, if there is one. */
static inline bool product_repeat(struct product *product) {
    if (product->repeats.count == 0)
        return false;
    product->repeats.count--;
    product_advance(product, product->repeats);
    return true;
}

/* Applies the epilogue to `sum`, and stores it in `column` of the row at offset `row` in c. */
static inline void product_store(const struct product *part, int64_t row, int64_t column, float sum) {
    const int64_t at = row + column;
    sum += part->bias ? part->bias[column] : 0;
    sum += part->addend ? part->addend[at] : 0;
    const bool blocked = (part->relu && sum < 0) || (part->relu_output && part->relu_output[at] <= 0);
    part->c[at] = blocked ? 0 : sum;
}
