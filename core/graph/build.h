/* What the operators use to check their arguments and to append themselves to a graph. */
#pragma once

#include <inttypes.h>

#include "core/graph/graph.h"

/* A value as a plugin sees it. In row-major order a row would be [channels][pixels], whatever its shape, and
 * in memory it is [pixels][channels]. So if either is 1, memory is row-major. */
struct graph_node {
    sspfw_node public; /* first, so that a plugin's pointer can be cast to the node */
    struct value *value;
    int64_t channels, pixels;
    sspfw_node *converted; /* the same floats in the last other layout that was asked for */
};

static inline struct graph_node *node_of(const sspfw_node *node) {
    return (struct graph_node *)node;
}

static inline struct value *value_of(const sspfw_node *node) {
    return node_of(node)->value;
}

static inline bool is_row_major(const sspfw_node *node) {
    return node_of(node)->channels == 1 || node_of(node)->pixels == 1;
}

static inline int64_t last_size(const sspfw_node *shape) {
    return shape->rank ? shape->shape[shape->rank - 1] : 1;
}

/* The product of the sizes from axis `first` up to `end`. It stops growing far above any allowed size. */
int64_t size_between(const sspfw_node *shape, uint32_t first, uint32_t end);

static inline int64_t size_of(const sspfw_node *shape) {
    return size_between(shape, 0, shape->rank);
}

/* A shape from a list of sizes, without the zeros at its end. */
sspfw_node shape_from(const int64_t *sizes);

/* "[64, 128]" */
const char *shape_of(const struct graph *graph, const sspfw_node *shape);

/* ---- Checks. Each reports its mistake, and returns false. ---- */

/* Starts a call of the plugin's. False if the graph has already failed. */
bool begin_operator(struct graph *graph, const char *site, const char *operator_name);
bool begin_layer(struct graph *graph, const char *site, const char *operator_name, const char *name);

bool check_input(struct graph *graph, const sspfw_node *x);
bool check_range(struct graph *graph, const char *argument, int64_t value, int64_t least, int64_t most);
bool check_count(struct graph *graph, const char *argument, int64_t count); /* at least 1, and not absurd */
bool check_scale(struct graph *graph, const char *argument, double scale);  /* finite, and not negative */
bool check_shape(struct graph *graph, const sspfw_node *shape);             /* each size is a count */
bool check_size(struct graph *graph, const sspfw_node *shape); /* a row of that shape can be computed */
bool check_rank(struct graph *graph, const sspfw_node *x, uint32_t rank, const char *needed);

/* Returns the length of a list of SSPFW_MAX_INPUTS nodes without the NULLs at its end, or 0 after a mistake.
 */
int check_inputs(struct graph *graph, sspfw_node *const *inputs);

/* Makes a negative axis count from the end. */
bool check_axis(struct graph *graph, const sspfw_node *x, int64_t *axis);

/* Reports a mistake in the present call, which is the sentence's subject. Returns graph->failure. */
sspfw_node *graph_refuse(const struct graph *graph, const char *format, ...) PRINTF_LIKE(2, 3);

/* ---- Appending. These work after a mistake too, so that a call need check only before it starts. ---- */

struct value *value_create(struct graph *graph, const sspfw_node *shape);

/* Gives the value a shape, in row-major order or with `channels` last. */
sspfw_node *node_create(const struct graph *graph, struct value *value, sspfw_node shape);
sspfw_node *node_interleaved(const struct graph *graph, struct value *value, sspfw_node shape,
                             int64_t channels);

/* Appends an operation. Its output has the size of `shape`, and is batched if that or any input is. */
struct operation *operation_append(struct graph *graph, const struct operation_kind *kind, sspfw_node shape,
                                   struct value *const *inputs, int input_count);
#define INPUTS(...)                                                                                          \
    (struct value *[]){__VA_ARGS__}, sizeof((struct value *[]){__VA_ARGS__}) / sizeof(struct value *)

/* The full name of one of the present layer's tensors. */
const char *tensor_name(const struct graph *graph, const char *suffix);

/* Lists the present layer for `sspfw check`, and returns its output. */
sspfw_node *end_layer(struct graph *graph, sspfw_node *output);
