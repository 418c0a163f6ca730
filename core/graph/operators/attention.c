/* Multi-head attention. One head's queries go in blocks, whose weights stay in the cache and are never
 * stored: the backward pass computes them again. A block's weights lie as [keys][queries], so that the
 * softmax runs down whole vectors. Under a causal mask, a block leaves out the keys after its last query. */
#include <math.h>
#include <sspfw/random.h>

#include "core/graph/operators/operators.h"

enum {
    BLOCK_QUERIES = 32
};

struct attention {
    int64_t positions, heads, head_width;
    bool causal;
    double dropout;
};

/* Some queries of one head in one row of the batch. */
struct block {
    const struct attention *layer;
    const struct call *call;
    int64_t width; /* of the output. A position's input is three times as wide */
    int64_t queries, keys;
    int64_t query_at, key_at, value_at; /* offsets in the input */
    int64_t output_at;
    bool is_first; /* of its head */
    struct softmax softmax;
    struct dropout dropout;
    float *transposed;           /* [head_width][queries] */
    float *weights, *by_weights; /* [keys][queries] */
};

/* c[key][query] = the dot product of a line of `by_key` and a line of `by_query`. */
static void dot_products(const struct block *block, float *c, const float *by_key, const float *by_query,
                         int64_t query_step) {
    const struct call *call = block->call;
    const int64_t queries = block->queries, head_width = block->layer->head_width;
    call->ops->transpose(block->transposed, queries, by_query, query_step, queries, head_width);
    const struct product product = {
        .a = by_key,
        .b = block->transposed,
        .c = c,
        .rows = {NO_AXIS, NO_AXIS, {block->keys, .a = 3 * block->width, .c = queries}},
        .depth = {NO_AXIS, NO_AXIS, {head_width, .a = 1, .b = queries}},
        .columns = queries};
    call->kernels->multiply(call->kernels, &product);
}

/* A line of c for each query: the sum over keys of weights[key][query] times the key's line. */
static void sum_over_keys(const struct block *block, float *c, int64_t c_step, const float *weights,
                          const float *by_key) {
    const struct product product = {
        .a = weights,
        .b = by_key,
        .c = c,
        .rows = {NO_AXIS, NO_AXIS, {block->queries, .a = 1, .c = c_step}},
        .depth = {NO_AXIS, NO_AXIS, {block->keys, .a = block->queries, .b = 3 * block->width}},
        .columns = block->layer->head_width};
    block->call->kernels->multiply(block->call->kernels, &product);
}

/* A line of c for each key: the sum over all of the head's queries so far, of weights[key][query] times the
 * query's line. */
static void sum_over_queries(const struct block *block, float *c, const float *weights, const float *by_query,
                             int64_t query_step) {
    const struct product product = {
        .a = weights,
        .b = by_query,
        .c = c,
        .rows = {NO_AXIS, NO_AXIS, {block->keys, .a = block->queries, .c = 3 * block->width}},
        .depth = {NO_AXIS, NO_AXIS, {block->queries, .a = 1, .b = query_step}},
        .columns = block->layer->head_width,
        .addend = block->is_first ? NULL : c};
    block->call->kernels->multiply(block->call->kernels, &product);
}

/* Returns the weights after dropout, which it writes to `dropped`. */
static const float *compute_weights(const struct block *block, float *dropped) {
    const float *input = block->call->in[0].data;
    dot_products(block, block->weights, input + block->key_at, input + block->query_at, 3 * block->width);
    block->call->ops->softmax(&block->softmax, block->weights, block->weights);
    if (block->dropout.rate == 0)
        return block->weights;
    block->call->ops->dropout(&block->dropout, dropped, block->weights);
    return dropped;
}

static void block_forward(const struct block *block) {
    const struct call *call = block->call;
    sum_over_keys(block, call->output + block->output_at, block->width,
                  compute_weights(block, block->weights), call->in[0].data + block->value_at);
}

static void block_backward(const struct block *block) {
    const struct call *call = block->call;
    const float *input = call->in[0].data, *by_output = call->output_gradient + block->output_at;
    float *gradient = call->in[0].gradient, *by_weights = block->by_weights;
    sum_over_queries(block, gradient + block->value_at, compute_weights(block, by_weights), by_output,
                     block->width);
    dot_products(block, by_weights, input + block->value_at, by_output, block->width);
    if (block->dropout.rate > 0)
        call->ops->dropout(&block->dropout, by_weights, by_weights);
    call->ops->softmax_backward(&block->softmax, by_weights, by_weights, block->weights);
    sum_over_keys(block, gradient + block->query_at, 3 * block->width, by_weights, input + block->key_at);
    sum_over_queries(block, gradient + block->key_at, by_weights, input + block->query_at, 3 * block->width);
}

/* A head's last block comes first: it sees every key, and so starts the gradients of all of them. */
static void for_each_block(const struct attention *layer, const struct call *call,
                           void (*visit)(const struct block *block)) {
    const int64_t positions = layer->positions, width = layer->heads * layer->head_width;
    uint64_t stream = sspfw_random_key(call->pass->random, call->operation->number);
    struct block block = {.layer = layer,
                          .call = call,
                          .width = width,
                          .transposed = call->scratch,
                          .weights = call->scratch + BLOCK_QUERIES * layer->head_width,
                          .by_weights = call->scratch + BLOCK_QUERIES * (layer->head_width + positions)};
    for (int64_t row = 0; row < call->rows; row++)
        for (int64_t column = 0; column < width; column += layer->head_width)
            for (int64_t end = positions; end > 0; end -= block.queries) {
                const int64_t first = (end - 1) / BLOCK_QUERIES * BLOCK_QUERIES;
                block.queries = end - first;
                block.keys = layer->causal ? end : positions;
                block.query_at = (row * positions + first) * 3 * width + column;
                block.key_at = row * positions * 3 * width + width + column;
                block.value_at = block.key_at + width;
                block.output_at = (row * positions + first) * width + column;
                block.is_first = end == positions;
                block.softmax =
                    (struct softmax){block.keys, block.queries, layer->causal ? first + 1 : positions,
                                     1 / sqrtf((float)layer->head_width), false};
                block.dropout = (struct dropout){1, 1, block.keys * block.queries, sspfw_random_bits(&stream),
                                                 call->pass->training ? layer->dropout : 0};
                visit(&block);
            }
}

static void forward(const void *state, const struct call *call) {
    for_each_block(state, call, block_forward);
}

static void backward(const void *state, const struct call *call) {
    for_each_block(state, call, block_backward);
}

static sspfw_node *attend(struct graph *graph, sspfw_node *packed, const sspfw_attention_args *args) {
    static const struct operation_kind kind = {
        .forward = forward, .backward = backward, .size = sizeof(struct attention), .reads_inputs = true};
    if (!check_count(graph, "heads", args->heads) || !check_dropout(graph, args->dropout))
        return graph->failure;
    const sspfw_node shape = {2, 0, {packed->shape[0], packed->shape[1] / 3}};
    if (shape.shape[1] % args->heads != 0)
        return graph_refuse(
            graph, "has %" PRId64 " heads, which do not divide the width of %" PRId64 "; its input is %s",
            args->heads, shape.shape[1], shape_of(graph, args->input));
    const struct attention layer = {shape.shape[0], args->heads, shape.shape[1] / args->heads, args->causal,
                                    args->dropout};
    struct value *input = value_of(row_major(graph, packed));
    struct operation *operation = operation_append(graph, &kind, shape, &input, 1);
    *(struct attention *)operation->state = layer;
    operation->scratch_floats = BLOCK_QUERIES * (layer.head_width + 2 * layer.positions);
    operation->output->varies |= layer.dropout > 0;
    return node_create(graph, operation->output, shape);
}

sspfw_node *graph_attend(sspfw_graph *public, const char *site, const sspfw_attention_args *args) {
    struct graph *graph = graph_of(public);
    if (!begin_operator(graph, site, "attend") ||
        !check_rank(graph, args->input, 2, "[positions, 3 * width]"))
        return graph->failure;
    if (args->input->shape[1] % 3 != 0)
        return graph_refuse(graph, "needs an input of shape [positions, 3 * width], but has %s",
                            shape_of(graph, args->input));
    return attend(graph, args->input, args);
}

sspfw_node *graph_attention(sspfw_graph *public, const char *site, const char *name,
                            const sspfw_attention_args *args) {
    struct graph *graph = graph_of(public);
    if (!begin_layer(graph, site, "attention", name) ||
        !check_rank(graph, args->input, 2, "[positions, width]"))
        return graph->failure;
    const int64_t width = args->input->shape[1];
    sspfw_tensor tensor = {.name = tensor_name(graph, "in_proj_weight"),
                           .init_uniform = sqrt(1.5 / (double)width)};
    struct value *weight = dense_weight(graph, tensor, width, 3 * width);
    struct value *bias = args->no_bias ? NULL : vector_tensor(graph, "in_proj_bias", 3 * width, 0, 0);
    sspfw_node *mixed = attend(graph, dense(graph, args->input, weight, bias, 3 * width), args);
    tensor = (sspfw_tensor){.name = tensor_name(graph, "out_proj.weight"),
                            .init_uniform = 1 / sqrt((double)width)};
    weight = dense_weight(graph, tensor, width, width);
    bias = args->no_bias ? NULL : vector_tensor(graph, "out_proj.bias", width, 0, 0);
    return end_layer(graph, dense(graph, mixed, weight, bias, width));
}
