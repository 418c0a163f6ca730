/* A model as a graph. `build` describes the forward pass once. The host checks the shapes, derives the
 * backward pass, fuses operators, plans the memory and runs its tuned kernels:
 *
 *     static sspfw_node *build(const sspfw_host *host, sspfw_graph *g) {
 *         sspfw_node *x = sspfw_linear(g, "hidden", sspfw_features(g), 64);
 *         return sspfw_linear(g, "head", sspfw_relu(g, x), g->outputs);
 *     }
 *     static const sspfw_model model = {.help = "one hidden layer", .build = build};
 *     SSPFW_MODEL(model);
 *
 *  - Shapes and axes leave out the batch: they are those of one row. A negative axis counts from the end.
 *  - The first mistake fails the model, with the line of its call. Later calls do nothing and no call returns
 *    NULL, so `build` checks nothing.
 *  - A layer's tensors have PyTorch's names, shapes and first values. A name used twice is one shared tensor.
 *  - Tensors lie in memory in the order of their calls, which decides their first values too. C leaves the
 *    order of a call's arguments open, so make no two layers in the arguments of one call.
 *  - A macro that ends in `...` takes any of its struct's later fields there, by name:
 *    sspfw_conv2d(g, "conv", x, 32, 3, .padding = 1). A field left out is 0, which gives PyTorch's default.
 */
#ifndef SSPFW_GRAPH_H
#define SSPFW_GRAPH_H

#include <sspfw/model.h>

/* A value in the graph. Only the host makes nodes, and they live as long as the instance. */
struct sspfw_node {
    uint32_t rank;
    uint32_t batched; /* 0 if all rows share it, as they do a parameter */
    int64_t shape[SSPFW_MAX_RANK];
};

/* ---- Inputs ---- */

enum {
    SSPFW_FEATURES,
    SSPFW_TOKENS,
    SSPFW_CATEGORIES,
    SSPFW_NUMBERS,
    SSPFW_TARGETS
};

/* A row in the dataset's shape: [features], or [channels, height, width] for an image. */
#define sspfw_features(g) SSPFW_CALL(g, input, SSPFW_FEATURES)

/* The whole numbers of a dataset with a `vocabulary`, for sspfw_embedding: [features]. */
#define sspfw_tokens(g) SSPFW_CALL(g, input, SSPFW_TOKENS)

/* For sparse data with fields, as a table with `encode: sparse` has. The categories are for sspfw_embedding,
 * which gives [categorical_fields, width], with zeros for an unknown one. The numbers are [numeric_fields].
 */
#define sspfw_categories(g) SSPFW_CALL(g, input, SSPFW_CATEGORIES)
#define sspfw_numbers(g) SSPFW_CALL(g, input, SSPFW_NUMBERS)

/* For a loss or a metric: [outputs], or [positions, outputs]. A class is one-hot, and an ignored position is
 * all zeros. A regression's targets are scaled as the dataset gives them. */
#define sspfw_targets(g) SSPFW_CALL(g, input, SSPFW_TARGETS)

/* A trained tensor, which starts as init_mean + uniform(-init_uniform, init_uniform) + normal(0,
 * init_normal): sspfw_parameter(g, "position", {64, 128}, .init_normal = 0.02). The shape {0} is one number.
 */
typedef struct sspfw_parameter_args {
    int64_t shape[SSPFW_MAX_RANK];
    double init_mean, init_uniform, init_normal;
} sspfw_parameter_args;
#define sspfw_parameter(g, name, ...)                                                                        \
    SSPFW_CALL(g, parameter, name, SSPFW_ARGS(parameter, .shape = __VA_ARGS__))

/* Values that are neither trained nor saved: sspfw_constant(g, mask, {64, 64}). They are copied. */
typedef struct sspfw_shape_args {
    int64_t shape[SSPFW_MAX_RANK];
} sspfw_shape_args;
#define sspfw_constant(g, values, ...)                                                                       \
    SSPFW_CALL(g, constant, values, SSPFW_ARGS(shape, .shape = __VA_ARGS__))
#define sspfw_scalar(g, value) SSPFW_CALL(g, scalar, value)

/* ---- Layers. Each has the tensors NAME.weight and NAME.bias, unless its comment says otherwise. ---- */

/* Sets what goes before the names of later tensors, as printf does: sspfw_scope(g, "blocks.%d.", i). */
#define sspfw_scope(g, ...) (g)->scope(g, __VA_ARGS__)
#define sspfw_end_scope(g) (g)->scope(g, "%s", "")

/* [..., in] to [..., out]. */
typedef struct sspfw_linear_args {
    sspfw_node *input;
    int64_t out;
    uint32_t no_bias;
    double init_normal; /* if not 0, the weight starts with this deviation, and the bias as zeros */
} sspfw_linear_args;
#define sspfw_linear(g, name, x, ...)                                                                        \
    SSPFW_CALL(g, linear, name, SSPFW_ARGS(linear, .input = (x), .out = __VA_ARGS__))

/* [channels, height, width] to [out, height', width']: sspfw_conv2d(g, name, x, out, kernel, ...). */
typedef struct sspfw_conv2d_args {
    sspfw_node *input;
    int64_t out, kernel, stride, padding, groups;
    uint32_t no_bias;
    uint32_t no_winograd; /* multiply directly, which is slower for 3 x 3 kernels and rounds less */
} sspfw_conv2d_args;
#define sspfw_conv2d(g, name, x, channels, ...)                                                              \
    SSPFW_CALL(g, conv2d, name, SSPFW_ARGS(conv2d, .input = (x), .out = (channels), .kernel = __VA_ARGS__))

enum {
    SSPFW_MAX_POOL,
    SSPFW_AVG_POOL,
    SSPFW_GLOBAL_AVG_POOL /* to [channels, 1, 1] */
};

typedef struct sspfw_pool_args {
    sspfw_node *input;
    int64_t kernel, stride; /* the stride is `kernel` by default */
} sspfw_pool_args;
#define sspfw_max_pool(g, x, ...)                                                                            \
    SSPFW_CALL(g, pool, SSPFW_MAX_POOL, SSPFW_ARGS(pool, .input = (x), .kernel = __VA_ARGS__))
#define sspfw_avg_pool(g, x, ...)                                                                            \
    SSPFW_CALL(g, pool, SSPFW_AVG_POOL, SSPFW_ARGS(pool, .input = (x), .kernel = __VA_ARGS__))
#define sspfw_global_avg_pool(g, x) SSPFW_CALL(g, pool, SSPFW_GLOBAL_AVG_POOL, SSPFW_ARGS(pool, .input = (x)))

/* Replaces each id by its row of NAME.weight, [count, width]: sspfw_embedding(g, name, ids, width, ...).
 * The ids are tokens, or any node of whole numbers. Given the features of sparse data, it gives [width]: the
 * sum over a row's entries of the value times its column's row. */
typedef struct sspfw_embedding_args {
    sspfw_node *input;
    int64_t width;
    int64_t count;   /* by default the data's vocabulary, or the features of sparse data */
    uint32_t sparse; /* pull, push and update only the rows that a batch uses. The ids may use no weights */
    double init_normal; /* 1 by default */
} sspfw_embedding_args;
#define sspfw_embedding(g, name, ids, ...)                                                                   \
    SSPFW_CALL(g, embedding, name, SSPFW_ARGS(embedding, .input = (ids), .width = __VA_ARGS__))

enum {
    SSPFW_BATCH_NORM, /* of [channels, ...]. It has the buffers NAME.running_mean and NAME.running_var too */
    SSPFW_GROUP_NORM, /* of [channels, ...] */
    SSPFW_LAYER_NORM,
    SSPFW_RMS_NORM /* it has no bias */
};

typedef struct sspfw_norm_args {
    sspfw_node *input;
    int64_t groups;   /* for a group norm */
    int64_t axes;     /* how many of the last axes a layer or RMS norm spans; 1 by default */
    uint32_t no_bias; /* for a layer norm */
    double epsilon;   /* by default 1e-5, or FLT_EPSILON for an RMS norm */
} sspfw_norm_args;
#define sspfw_batch_norm(g, name, ...)                                                                       \
    SSPFW_CALL(g, norm, SSPFW_BATCH_NORM, name, SSPFW_ARGS(norm, .input = __VA_ARGS__))
#define sspfw_group_norm(g, name, x, ...)                                                                    \
    SSPFW_CALL(g, norm, SSPFW_GROUP_NORM, name, SSPFW_ARGS(norm, .input = (x), .groups = __VA_ARGS__))
#define sspfw_layer_norm(g, name, ...)                                                                       \
    SSPFW_CALL(g, norm, SSPFW_LAYER_NORM, name, SSPFW_ARGS(norm, .input = __VA_ARGS__))
#define sspfw_rms_norm(g, name, ...)                                                                         \
    SSPFW_CALL(g, norm, SSPFW_RMS_NORM, name, SSPFW_ARGS(norm, .input = __VA_ARGS__))

typedef struct sspfw_dropout_args {
    sspfw_node *input;
    double p;
    uint32_t channels; /* drop whole channels of [channels, ...] */
} sspfw_dropout_args;
#define sspfw_dropout(g, x, ...) SSPFW_CALL(g, dropout, SSPFW_ARGS(dropout, .input = (x), .p = __VA_ARGS__))

/* Multi-head self-attention, from [positions, width] to the same. Its tensors are those of
 * nn.MultiheadAttention: NAME.in_proj_weight, NAME.in_proj_bias, NAME.out_proj.weight and NAME.out_proj.bias.
 * sspfw_attend is the part between the projections. It takes [positions, 3 * width]: queries, keys and
 * values. */
typedef struct sspfw_attention_args {
    sspfw_node *input;
    int64_t heads;
    uint32_t causal; /* a position sees only itself and those before it */
    uint32_t no_bias;
    double dropout; /* of the attention weights */
} sspfw_attention_args;
#define sspfw_attention(g, name, x, ...)                                                                     \
    SSPFW_CALL(g, attention, name, SSPFW_ARGS(attention, .input = (x), .heads = __VA_ARGS__))
#define sspfw_attend(g, x, ...)                                                                              \
    SSPFW_CALL(g, attend, SSPFW_ARGS(attention, .input = (x), .heads = __VA_ARGS__))

enum {
    SSPFW_LSTM,
    SSPFW_GRU
};

/* [positions, in] to [positions, hidden], from a state of zeros. The tensors are NAME.weight_ih_l0,
 * NAME.weight_hh_l0, NAME.bias_ih_l0, NAME.bias_hh_l0, and so on. */
typedef struct sspfw_recurrent_args {
    sspfw_node *input;
    int64_t hidden, layers;
    uint32_t bidirectional; /* the output is then [positions, 2 * hidden] */
} sspfw_recurrent_args;
#define sspfw_lstm(g, name, x, ...)                                                                          \
    SSPFW_CALL(g, recurrent, SSPFW_LSTM, name, SSPFW_ARGS(recurrent, .input = (x), .hidden = __VA_ARGS__))
#define sspfw_gru(g, name, x, ...)                                                                           \
    SSPFW_CALL(g, recurrent, SSPFW_GRU, name, SSPFW_ARGS(recurrent, .input = (x), .hidden = __VA_ARGS__))

/* ---- Operators ---- */

enum {
    SSPFW_RELU,
    SSPFW_TANH,
    SSPFW_SIGMOID,
    SSPFW_EXP,
    SSPFW_SQRT,
    SSPFW_GELU, /* the exact one */
    SSPFW_SILU,
    SSPFW_LOG
};
#define sspfw_apply(g, function, x) SSPFW_CALL(g, apply, function, x)
#define sspfw_relu(g, x) sspfw_apply(g, SSPFW_RELU, x)
#define sspfw_tanh(g, x) sspfw_apply(g, SSPFW_TANH, x)
#define sspfw_sigmoid(g, x) sspfw_apply(g, SSPFW_SIGMOID, x)
#define sspfw_exp(g, x) sspfw_apply(g, SSPFW_EXP, x)
#define sspfw_sqrt(g, x) sspfw_apply(g, SSPFW_SQRT, x)
#define sspfw_gelu(g, x) sspfw_apply(g, SSPFW_GELU, x)
#define sspfw_silu(g, x) sspfw_apply(g, SSPFW_SILU, x)
#define sspfw_log(g, x) sspfw_apply(g, SSPFW_LOG, x)

/* These broadcast the shapes of a row as NumPy does. */
enum {
    SSPFW_ADD,
    SSPFW_SUBTRACT,
    SSPFW_MULTIPLY,
    SSPFW_DIVIDE
};
#define sspfw_add(g, a, b) SSPFW_CALL(g, arithmetic, SSPFW_ADD, a, b)
#define sspfw_subtract(g, a, b) SSPFW_CALL(g, arithmetic, SSPFW_SUBTRACT, a, b)
#define sspfw_multiply(g, a, b) SSPFW_CALL(g, arithmetic, SSPFW_MULTIPLY, a, b)
#define sspfw_divide(g, a, b) SSPFW_CALL(g, arithmetic, SSPFW_DIVIDE, a, b)

/* [..., m, k] times [..., k, n], as torch.matmul. */
#define sspfw_matmul(g, a, b) SSPFW_CALL(g, matmul, a, b)

#define sspfw_softmax(g, x, axis) SSPFW_CALL(g, softmax, x, axis, 0)
#define sspfw_log_softmax(g, x, axis) SSPFW_CALL(g, softmax, x, axis, 1)

/* The result lacks the axis, unless `keep_axis` leaves it with a size of 1. */
typedef struct sspfw_reduce_args {
    sspfw_node *input;
    int64_t axis;
    uint32_t keep_axis;
} sspfw_reduce_args;
#define sspfw_sum(g, x, ...) SSPFW_CALL(g, reduce, 0, SSPFW_ARGS(reduce, .input = (x), .axis = __VA_ARGS__))
#define sspfw_mean(g, x, ...) SSPFW_CALL(g, reduce, 1, SSPFW_ARGS(reduce, .input = (x), .axis = __VA_ARGS__))

/* sspfw_reshape(g, x, {16, -1}). One size may be -1, for whatever is left. */
#define sspfw_reshape(g, x, ...) SSPFW_CALL(g, reshape, x, SSPFW_ARGS(shape, .shape = __VA_ARGS__))
#define sspfw_flatten(g, x) sspfw_reshape(g, x, {-1})
#define sspfw_transpose(g, x, axis, other_axis) SSPFW_CALL(g, transpose, x, axis, other_axis)

/* `count` positions along an axis, from `start` on. A negative start counts from the end. */
#define sspfw_slice(g, x, axis, start, count) SSPFW_CALL(g, slice, x, axis, start, count)

/* sspfw_concatenate(g, axis, {a, b, c}). */
#define SSPFW_MAX_INPUTS 16
typedef struct sspfw_concatenate_args {
    sspfw_node *inputs[SSPFW_MAX_INPUTS];
} sspfw_concatenate_args;
#define sspfw_concatenate(g, axis, ...)                                                                      \
    SSPFW_CALL(g, concatenate, axis, SSPFW_ARGS(concatenate, .inputs = __VA_ARGS__))

/* The same values, laid out in memory with the first axis last. Layers for images do this themselves where
 * they must. It can speed up a convolution that reads features of 16 channels or more. */
#define sspfw_channels_last(g, x) SSPFW_CALL(g, channels_last, x)

/* ---- An operator of your own ---- */

/* What one call of an operator works on. Each array is row-major, with the batch first if its node is
 * batched. */
typedef struct sspfw_operands {
    void *context;
    uint64_t rows; /* in the batch; 1 if no input is batched */
    uint32_t training;
    uint64_t random; /* a key for random.h: the same in `forward` and `backward`, and another in each step */
    uint64_t count;  /* floats in the output, over all rows */
    const sspfw_node *const *nodes; /* the inputs' shapes */
    const float *const *inputs;
    float *output;

    /* For `backward`, which writes all of each input's gradient. One that nothing needs goes to scratch
     * memory. */
    const float *output_gradient;
    float *const *input_gradients;
} sspfw_operands;

/* sspfw_custom(g, "square", square, square_backward, {x}) */
typedef struct sspfw_custom_args {
    void (*forward)(const sspfw_operands *operands);
    void (*backward)(const sspfw_operands *operands); /* if NULL, no gradient passes through the operator */
    sspfw_node *inputs[SSPFW_MAX_INPUTS];
    int64_t shape[SSPFW_MAX_RANK]; /* of the output; by default that of the first input */
    void *context;                 /* must outlive `build`, as memory from host->allocate does */
} sspfw_custom_args;
#define sspfw_custom(g, name, compute, differentiate, ...)                                                   \
    SSPFW_CALL(g, custom, name,                                                                              \
               SSPFW_ARGS(custom, .forward = (compute), .backward = (differentiate), .inputs = __VA_ARGS__))

/* ---- Losses and metrics. Each is the mean of a node, over its elements and the weighted rows. ---- */

/* In place of the host's loss. The output may then have any size. */
#define sspfw_set_loss(g, x) SSPFW_CALL(g, set_loss, x)

/* Scored on test rows. `direction` is SSPFW_LOWER_IS_BETTER or SSPFW_HIGHER_IS_BETTER. */
#define sspfw_add_metric(g, name, x, direction) SSPFW_CALL(g, add_metric, name, x, direction)

/* ---- The graph ---- */

struct sspfw_graph {
    const sspfw_data *data;
    int64_t outputs;          /* the number of classes, or of regression targets */
    sspfw_model_setup *setup; /* to choose a `loss` of the host's, and its `outputs` */

    /* For a model whose layers come from its options. While `where` is set, a mistake is reported at that
     * value, under `title`, and it is up to the model to call setup->add_layer. */
    const sspfw_value *where;
    const char *title;

    /* The macros above call these. `site` is the file and the line of the call. */
    void (*scope)(sspfw_graph *g, const char *format, ...) __attribute__((format(printf, 2, 3)));
    sspfw_node *(*input)(sspfw_graph *g, const char *site, uint32_t which);
    sspfw_node *(*parameter)(sspfw_graph *g, const char *site, const char *name,
                             const sspfw_parameter_args *args);
    sspfw_node *(*constant)(sspfw_graph *g, const char *site, const float *values,
                            const sspfw_shape_args *args);
    sspfw_node *(*scalar)(sspfw_graph *g, const char *site, double value);
    sspfw_node *(*linear)(sspfw_graph *g, const char *site, const char *name, const sspfw_linear_args *args);
    sspfw_node *(*conv2d)(sspfw_graph *g, const char *site, const char *name, const sspfw_conv2d_args *args);
    sspfw_node *(*pool)(sspfw_graph *g, const char *site, uint32_t type, const sspfw_pool_args *args);
    sspfw_node *(*embedding)(sspfw_graph *g, const char *site, const char *name,
                             const sspfw_embedding_args *args);
    sspfw_node *(*norm)(sspfw_graph *g, const char *site, uint32_t type, const char *name,
                        const sspfw_norm_args *args);
    sspfw_node *(*dropout)(sspfw_graph *g, const char *site, const sspfw_dropout_args *args);
    sspfw_node *(*attention)(sspfw_graph *g, const char *site, const char *name,
                             const sspfw_attention_args *args);
    sspfw_node *(*attend)(sspfw_graph *g, const char *site, const sspfw_attention_args *args);
    sspfw_node *(*recurrent)(sspfw_graph *g, const char *site, uint32_t type, const char *name,
                             const sspfw_recurrent_args *args);
    sspfw_node *(*apply)(sspfw_graph *g, const char *site, uint32_t function, sspfw_node *x);
    sspfw_node *(*arithmetic)(sspfw_graph *g, const char *site, uint32_t type, sspfw_node *a, sspfw_node *b);
    sspfw_node *(*matmul)(sspfw_graph *g, const char *site, sspfw_node *a, sspfw_node *b);
    sspfw_node *(*softmax)(sspfw_graph *g, const char *site, sspfw_node *x, int64_t axis,
                           uint32_t logarithmic);
    sspfw_node *(*reduce)(sspfw_graph *g, const char *site, uint32_t mean, const sspfw_reduce_args *args);
    sspfw_node *(*reshape)(sspfw_graph *g, const char *site, sspfw_node *x, const sspfw_shape_args *args);
    sspfw_node *(*transpose)(sspfw_graph *g, const char *site, sspfw_node *x, int64_t axis,
                             int64_t other_axis);
    sspfw_node *(*slice)(sspfw_graph *g, const char *site, sspfw_node *x, int64_t axis, int64_t start,
                         int64_t count);
    sspfw_node *(*concatenate)(sspfw_graph *g, const char *site, int64_t axis,
                               const sspfw_concatenate_args *args);
    sspfw_node *(*channels_last)(sspfw_graph *g, const char *site, sspfw_node *x);
    sspfw_node *(*custom)(sspfw_graph *g, const char *site, const char *name, const sspfw_custom_args *args);
    void (*set_loss)(sspfw_graph *g, const char *site, sspfw_node *x);
    void (*add_metric)(sspfw_graph *g, const char *site, const char *name, sspfw_node *x, uint32_t direction);
};

#define SSPFW_QUOTE(text) #text
#define SSPFW_SITE(line) __FILE__ ":" SSPFW_QUOTE(line)
#define SSPFW_CALL(g, call, ...) (g)->call(g, SSPFW_SITE(__LINE__), __VA_ARGS__)

#ifdef __cplusplus
template <typename Args> const Args *sspfw_address(const Args &args) {
    return &args;
}
#define SSPFW_ARGS(call, ...) sspfw_address(sspfw_##call##_args{__VA_ARGS__})
#else
#define SSPFW_ARGS(call, ...) (&(const sspfw_##call##_args){__VA_ARGS__})
#endif

#endif
