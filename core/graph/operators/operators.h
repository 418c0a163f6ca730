/* The calls of sspfw_graph, and what the families of operators use of each other. */
#pragma once

#include "core/graph/build.h"
#include "core/graph/strided.h"

/* clang-format off */
#define EACH_GRAPH_CALL(X) \
    X(input) X(set_loss) X(add_metric) X(parameter) X(constant) X(scalar) \
    X(linear) X(conv2d) X(pool) X(embedding) X(norm) X(dropout) X(attention) X(attend) X(recurrent) \
    X(apply) X(arithmetic) X(matmul) X(softmax) X(custom) \
    X(reduce) X(reshape) X(transpose) X(slice) X(concatenate) X(channels_last)
/* clang-format on */

#define DECLARE_GRAPH_CALL(name) __typeof__(*((sspfw_graph *)0)->name) graph_##name;
EACH_GRAPH_CALL(DECLARE_GRAPH_CALL)

static inline struct graph *graph_of(sspfw_graph *public) {
    return (struct graph *)public;
}

static inline void clear_floats(float *floats, int64_t count) {
    __builtin_memset(floats, 0, (size_t)count * sizeof(float));
}

/* Zeroes an operand's gradient, if it has one. */
static inline void clear_gradient(const struct call *call, const struct operand *operand) {
    if (operand->gradient)
        clear_floats(operand->gradient, (operand->value->batched ? call->rows : 1) * operand->value->floats);
}

/* ---- shapes.c ---- */

/* Each gives the same node in that layout, by a copy if need be. */
sspfw_node *row_major(struct graph *graph, sspfw_node *x);
sspfw_node *interleaved(struct graph *graph, sspfw_node *x, int64_t channels);

/* Copies the elements of `shape` from one view to another, in a new value of the same size. */
struct value *rearrange(struct graph *graph, struct value *value, sspfw_node shape, struct view from,
                        struct view to);

/* A row-major x, repeated for each row of the batch unless it is batched. */
sspfw_node *batched(struct graph *graph, sspfw_node *x);

sspfw_node *concatenation(struct graph *graph, uint32_t axis, sspfw_node *const *parts, int count);

/* ---- tensors.c ---- */

/* The tensor's floats, laid out as its view says. It is declared, unless an earlier layer has its name. */
struct value *tensor_value(struct graph *graph, sspfw_tensor tensor);

/* A tensor of the present layer with one axis. It starts as mean + uniform(-uniform, uniform). */
struct value *vector_tensor(struct graph *graph, const char *suffix, int64_t size, double mean,
                            double uniform);

/* ---- filter.c ---- */

/* The weight of a dense layer, [out, in] in files and [in][out] in memory, with its `name` and its first
 * values from `tensor`. */
struct value *dense_weight(struct graph *graph, sspfw_tensor tensor, int64_t in, int64_t out);

/* Multiplies the last axis of x by weights that lie as [in][out]. `bias` may be NULL. */
sspfw_node *dense(struct graph *graph, sspfw_node *x, struct value *weight, struct value *bias, int64_t out);

/* ---- Others ---- */

/* Broadcasts the axes of two shapes but for the last `ignored`, which the result lacks. False if they differ.
 */
bool broadcast(const sspfw_node *a, const sspfw_node *b, uint32_t ignored, sspfw_node *result);

bool check_dropout(struct graph *graph, double rate);
sspfw_node *channel_norm(struct graph *graph, uint32_t type, const sspfw_norm_args *args);

/* Ends the graph with its output. */
void append_output(struct graph *graph, sspfw_node *output);

/* A model's `touch`, whose `self` is the graph. */
void graph_touch(void *self, const sspfw_batch *batch, sspfw_rows *rows);
