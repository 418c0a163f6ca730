/* The one heavy operation: a matrix product whose rows and whose sum each run over three strided axes.
 *
 *     c[row + j] = bias[j] + addend[row + j] + the sum over `depth` of a[row + term] * b[term + j]
 *
 * A dense layer needs one axis of each. With three, a convolution and both its gradients are products too,
 * read from the images where they lie.
 */
#ifndef PLUGINS_NN_KERNELS_PRODUCT_H
#define PLUGINS_NN_KERNELS_PRODUCT_H

#include <stdbool.h>
#include <stdint.h>

enum {
    AXES = 3,
    INNER = AXES - 1
};

/* `count` positions, and the floats from one to the next in each matrix. */
typedef struct {
    int64_t count;
    int64_t a, b, c;
} axis;

#define ONCE                                                                                                 \
    { .count = 1 }

typedef struct {
    const float *a, *b;
    float *c;
    axis rows[AXES];  /* outermost first; they step through a and c */
    axis depth[AXES]; /* these step through a and b. With a count of 0 the sum is 0 */
    int64_t columns;  /* adjacent in b and c */
    axis repeats;     /* more products like this one, each a step further on */

    /* Each may be NULL. `addend` and `gate` are laid out as c is, and `addend` may be c. */
    const float *bias, *addend;
    const float *gate; /* c is 0 where this is not above 0: the backward pass of a ReLU */
    bool relu;
} product;

static inline int64_t axes_count(const axis *axes) {
    return axes[0].count * axes[1].count * axes[2].count;
}

/* How much of what is `left` to take next: `most`, but the last two shares are even so that none is tiny. */
static inline int64_t next_share(int64_t left, int64_t most) {
    if (left <= most)
        return left;
    return left < 2 * most ? (left + 1) / 2 : most;
}

/* The same product with as few axes as can be, and a long one innermost in `depth`. */
product product_simplify(const product *given);

/* Where rows `first` to `first + count - 1` start in a and in c. */
void product_find_rows(const product *whole, int64_t first, int64_t count, int64_t *in_a, int64_t *in_c);

/* Cuts the sum into products of at most `most` terms which, done in order, equal the whole. Start `*done` at
 * 0, and call again until it returns false; there is always one part. Needs a simplified product. */
bool product_next_part(const product *whole, int64_t most, int64_t *done, product *part);

/* Moves on to the next repeat, if there is one. */
static inline bool product_repeat(product *job) {
    if (job->repeats.count == 0)
        return false;
    job->repeats.count--;
    job->a += job->repeats.a;
    job->b += job->repeats.b;
    job->c += job->repeats.c;
    if (job->addend)
        job->addend += job->repeats.c;
    if (job->gate)
        job->gate += job->repeats.c;
    return true;
}

/* Completes element `column` of the row that starts at `row` in c, given its sum. */
static inline void product_finish(const product *part, int64_t row, int64_t column, float sum) {
    const int64_t at = row + column;
    sum += part->bias ? part->bias[column] : 0;
    sum += part->addend ? part->addend[at] : 0;
    const bool blocked = (part->relu && sum < 0) || (part->gate && part->gate[at] <= 0);
    part->c[at] = blocked ? 0 : sum;
}

#endif
