/* Declares the members of vector_ops for the files that are compiled once for each width of vector. */
#pragma once

#include "core/kernels/kernels.h"
#include "core/kernels/vector_math.h"

/* clang-format off */
#define EACH_VECTOR_OP(X) \
    X(activate) X(activate_backward) X(combine) X(dropout) \
    X(channel_affine) X(channel_sums) X(multiply_channels) X(pool) X(pool_backward) \
    X(to_winograd) X(from_winograd) X(transpose) X(matvec) X(matvec_transposed) \
    X(normalize) X(normalize_backward) X(softmax) X(softmax_backward) \
    X(lstm) X(lstm_backward) X(gru) X(gru_backward)
/* clang-format on */

#define DECLARE_VECTOR_OP(name) __typeof__(*ops_16.name) FOR_THIS_WIDTH(name);
EACH_VECTOR_OP(DECLARE_VECTOR_OP)
