/* The vectors that a sparse model sees. They have the full size, so that the model finds its tensors at their
 * usual offsets, but only a working set's floats are filled in and take memory. */
#pragma once

#include "core/model/working_set.h"

/* Zero-initialize it. */
struct sparse_view {
    const struct model *model;
    float *weights, *gradient; /* `gradient` is NULL unless the model trains */
    bool is_bounded;           /* the view releases its pages from time to time */
    uint64_t pages;            /* an upper bound on the pages written since the last release */
};

/* A model with `touch` has its rows at their own places, so in the end all its pages have been written. With
 * `is_bounded` the view then holds no more than about SPARSE_VIEW_BYTES, and is slower. */
enum {
    SPARSE_VIEW_BYTES = 64 << 20
};
bool sparse_view_create(struct sparse_view *view, struct arena *arena, const struct model *model,
                        bool is_bounded, struct error *error);

/* Puts a working set's weights where the model reads them, and zeroes their gradient. */
void sparse_view_fill(struct sparse_view *view, const struct working_set *working_set, const float *weights);

/* Copies out the gradient of the working set. */
void sparse_view_gradient(const struct sparse_view *view, const struct working_set *working_set,
                          float *gradient);
