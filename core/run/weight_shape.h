/* The shape of the distribution of a model's trained weights. */
#pragma once

#include "core/model/elements.h"

struct weight_shape {
    double sparsity; /* the share of the weights that are within 0.001 of zero */
    double kurtosis; /* the excess over a normal distribution's; NaN if all weights are equal */
};

/* Leaves out buffers and padding. */
struct weight_shape weight_shape_of(const struct layout *layout, const struct values_reader *reader);
