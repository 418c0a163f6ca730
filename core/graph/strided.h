/* Elementwise work on arrays with any strides: copies, transposes, sums and broadcast arithmetic. */
#pragma once

#include "core/graph/graph.h"

enum {
    STRIDED_AXES = SSPFW_MAX_RANK + 1 /* the batch's axis, and then a row's */
};

/* Where the elements of a shape lie in an array. Along an axis with a step of 0, they are all in one place.
 */
struct view {
    int64_t offset;
    int64_t steps[STRIDED_AXES];
};

/* A row-major array of shape `stored`, seen with the shape `seen`. Their last axes are aligned, and an axis
 * that the array lacks, or has with a size of 1, gets a step of 0. */
struct view view_of(const sspfw_node *stored, const sspfw_node *seen);

/* Whether several elements of the shape lie in one place. */
bool view_repeats(const struct view *view, const sspfw_node *shape);

/* Applies the combination at each element of call->rows rows of the shape. `b` may be NULL for a COPY. If
 * elements repeat in `c`, the combination must accumulate. */
void strided_combine(const struct call *call, const sspfw_node *shape, struct combination combination,
                     const struct view *c, const struct view *a, const struct view *b);

/* Steps through all positions of some axes, outermost first. Start it as zeros. */
struct position {
    int64_t indices[STRIDED_AXES];
    int64_t a, b, c; /* offsets */
};

/* Moves to the next position. False after the last. */
bool position_next(struct position *position, const struct axis *axes, int count);
