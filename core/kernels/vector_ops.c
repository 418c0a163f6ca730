/* The table of memory-bound kernels for one width of vector. */
#include "core/kernels/tuned.h"

#define LIST_VECTOR_OP(name) .name = FOR_THIS_WIDTH(name),
const struct vector_ops FOR_THIS_WIDTH(ops) = {EACH_VECTOR_OP(LIST_VECTOR_OP)};
