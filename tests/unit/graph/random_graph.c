/* Random graphs. Each step applies a call to earlier nodes, most often to the latest. */
#include "tests/unit/graph/random_graph.h"

#include <sspfw/random.h>
#include <sys/param.h>

#include "tests/unit/graph/subject.h"

enum {
    MAX_STEPS = 16,
    MAX_FLOATS = 200
};

struct generator {
    sspfw_graph *g;
    struct subject *subject;
    struct recipe recipe;
    uint64_t stream;
    sspfw_node *nodes[MAX_STEPS + 1];
    int count;
};

static int64_t below(struct generator *generator, int64_t limit) {
    return (int64_t)sspfw_random_below(&generator->stream, (uint64_t)limit);
}

static int64_t size_of(const sspfw_node *x) {
    int64_t size = 1;
    for (uint32_t axis = 0; axis < x->rank; axis++)
        size *= x->shape[axis];
    return size;
}

static void copy(const sspfw_operands *o) {
    memcpy(o->output, o->inputs[0], o->count * sizeof(float));
}

static void copy_backward(const sspfw_operands *o) {
    memcpy(o->input_gradients[0], o->output_gradient, o->count * sizeof(float));
}

static sspfw_node *use(const struct generator *generator, sspfw_node *x) {
    return generator->recipe.isolated ? sspfw_custom(generator->g, "copy", copy, copy_backward, {x}) : x;
}

static sspfw_node *earlier(struct generator *generator) {
    return generator->nodes[below(generator, 3) ? generator->count - 1 : below(generator, generator->count)];
}

/* Layers of one kind and one size share a name half of the time. */
static const char *name_for(struct generator *generator, const char *kind, int64_t size, int64_t other_size) {
    return arena_printf(&generator->subject->arena, "%s_%d_%d_%d", kind, (int)size, (int)other_size,
                        (int)below(generator, 2));
}

static sspfw_node *parameter(struct generator *generator, const char *name, int64_t rows, int64_t columns) {
    return use(generator, sspfw_parameter(generator->g, name, {rows, columns}));
}

static bool broadcasts(const sspfw_node *a, const sspfw_node *b) {
    for (uint32_t i = 1; i <= MIN(a->rank, b->rank); i++) {
        const int64_t a_size = a->shape[a->rank - i], b_size = b->shape[b->rank - i];
        if (a_size != b_size && a_size != 1 && b_size != 1)
            return false;
    }
    return true;
}

/* An earlier node that broadcasts with x. It may be the one that x came from. */
static sspfw_node *partner(struct generator *generator, const sspfw_node *x) {
    for (;;) {
        sspfw_node *other = generator->nodes[below(generator, generator->count)];
        if (broadcasts(x, other))
            return use(generator, other);
    }
}

/* The functions below return NULL if their call does not fit x. */

static sspfw_node *elementwise(struct generator *generator, sspfw_node *x) {
    static const uint32_t smooth[] = {SSPFW_TANH, SSPFW_SIGMOID, SSPFW_GELU, SSPFW_SILU};
    sspfw_graph *g = generator->g;
    const int64_t choice = below(generator, 12), variant = below(generator, 4);
    if (choice < 3)
        return sspfw_relu(g, x);
    if (choice == 3)
        return sspfw_apply(g, smooth[variant], x);
    if (choice == 4)
        return sspfw_dropout(g, x, generator->recipe.has_dropout ? 0.25 : 0, .channels = variant == 0);
    if (choice == 5)
        return sspfw_log(g, sspfw_add(g, sspfw_exp(g, sspfw_tanh(g, x)), sspfw_scalar(g, 1)));
    sspfw_node *other = partner(generator, x);
    if (choice < 9)
        return variant < 2 ? sspfw_add(g, x, other) : sspfw_add(g, other, x);
    if (choice == 9)
        return sspfw_subtract(g, x, other);
    if (choice == 10)
        return sspfw_multiply(g, x, other);
    return sspfw_divide(g, x, sspfw_sqrt(g, sspfw_add(g, sspfw_sigmoid(g, other), sspfw_scalar(g, 1))));
}

static sspfw_node *along_an_axis(struct generator *generator, sspfw_node *x) {
    sspfw_graph *g = generator->g;
    const int64_t axis = below(generator, x->rank), other_axis = below(generator, x->rank);
    const int64_t start = below(generator, x->shape[axis]),
                  count = 1 + below(generator, x->shape[axis] - start);
    switch (below(generator, 9)) {
    case 0:
        return start % 2 ? sspfw_softmax(g, x, axis) : sspfw_log_softmax(g, x, axis);
    case 1:
        return sspfw_mean(g, x, axis, .keep_axis = x->rank == 1 || start % 2);
    case 2:
        return sspfw_slice(g, x, axis, start, count);
    case 3:
        return sspfw_concatenate(g, axis, {x, sspfw_slice(g, x, axis, start, count), x});
    case 4:
        return sspfw_flatten(g, x);
    case 5:
        return x->rank == 2 ? sspfw_reshape(g, x, {x->shape[axis], 1, -1})
                            : sspfw_reshape(g, x, {x->shape[axis], -1});
    case 6:
        return sspfw_channels_last(g, x);
    default:
        return sspfw_transpose(g, x, axis, other_axis);
    }
}

static sspfw_node *product(struct generator *generator, sspfw_node *x) {
    sspfw_graph *g = generator->g;
    const int64_t in = x->shape[x->rank - 1], out = below(generator, 2) ? in : 2 + below(generator, 4);
    const char *name = name_for(generator, "linear", out, in);
    const char *weight = arena_printf(&generator->subject->arena, "%s.weight", name);
    sspfw_node *other = earlier(generator);
    switch (below(generator, 7)) {
    case 0:
        return parameter(generator, weight, out, in);
    case 1:
        return sspfw_matmul(g, x, sspfw_transpose(g, parameter(generator, weight, out, in), 0, 1));
    case 2:
        if (other->rank > 2 || other->shape[0] != in || x->rank + other->rank < 3)
            return NULL;
        return sspfw_matmul(g, x, use(generator, other));
    default:
        return sspfw_linear(g, name, x, out, .no_bias = out == 2);
    }
}

/* A large epsilon keeps the norms of constant values smooth enough for finite differences. */
static sspfw_node *norm(struct generator *generator, sspfw_node *x) {
    sspfw_graph *g = generator->g;
    const int64_t choice = below(generator, 4), channels = x->shape[0], width = x->shape[x->rank - 1];
    if (choice == 0) /* its buffers cannot be shared between layouts */
        return sspfw_batch_norm(g, name_for(generator, "batch_norm", generator->count, 0), x, .epsilon = 0.3);
    if (choice == 1)
        return sspfw_group_norm(g, name_for(generator, "norm", channels, 0), x, channels % 2 ? 1 : 2,
                                .epsilon = 0.3);
    const char *name = name_for(generator, "norm", width, 0);
    return choice == 2 ? sspfw_layer_norm(g, name, x, .epsilon = 0.3)
                       : sspfw_rms_norm(g, name, x, .epsilon = 0.3);
}

static sspfw_node *of_an_image(struct generator *generator, sspfw_node *x) {
    sspfw_graph *g = generator->g;
    const int64_t choice = below(generator, 7), in = x->shape[0], kernel = 1 + 2 * below(generator, 2);
    const int64_t window = MIN(2, MIN(x->shape[1], x->shape[2]));
    if (choice < 2)
        return sspfw_max_pool(g, x, window, .stride = 1 + choice);
    if (choice == 2)
        return sspfw_avg_pool(g, x, window, .stride = 1);
    const int64_t groups = choice == 3 ? in : 1, out = choice == 4 ? 4 : in;
    return sspfw_conv2d(g, name_for(generator, kernel == 1 ? "conv1" : "conv3", out, in / groups), x, out,
                        kernel, .stride = choice == 4 ? 2 : 1, .padding = kernel / 2, .groups = groups);
}

static sspfw_node *of_a_sequence(struct generator *generator, sspfw_node *x) {
    sspfw_graph *g = generator->g;
    const int64_t choice = below(generator, 4), width = x->shape[1];
    if (width > 12)
        return NULL;
    if (choice == 0)
        return sspfw_lstm(g, name_for(generator, "lstm", width, 0), x, width);
    if (choice == 1)
        return sspfw_gru(g, name_for(generator, "gru", width, 0), x, 2, .bidirectional = 1);
    return sspfw_attention(g, name_for(generator, "attention", width, 0), x, width % 2 ? 1 : 2,
                           .causal = choice == 2, .dropout = generator->recipe.has_dropout ? 0.25 : 0);
}

static sspfw_node *step(struct generator *generator) {
    sspfw_node *x = use(generator, earlier(generator));
    const int64_t choice = below(generator, 12);
    return choice < 5     ? elementwise(generator, x)
           : choice < 7   ? along_an_axis(generator, x)
           : choice < 9   ? product(generator, x)
           : choice == 9  ? norm(generator, x)
           : x->rank == 3 ? of_an_image(generator, x)
           : x->rank == 2 ? of_a_sequence(generator, x)
                          : product(generator, x);
}

/* The latest node, and most often two more, so that more of the graph has a gradient. */
static sspfw_node *gather(struct generator *generator) {
    sspfw_graph *g = generator->g;
    sspfw_node *parts[3] = {use(generator, generator->nodes[generator->count - 1])};
    if (below(generator, 3) == 0)
        return parts[0];
    for (int i = 1; i < 3; i++)
        parts[i] = sspfw_flatten(g, use(generator, generator->nodes[below(generator, generator->count)]));
    return sspfw_concatenate(g, 0, {sspfw_flatten(g, parts[0]), parts[1], parts[2]});
}

sspfw_node *build_random_graph(const sspfw_host *host, sspfw_graph *g) {
    (void)host;
    struct subject *subject = (struct subject *)g->setup;
    const struct recipe *recipe = subject->plan.context;
    struct generator generator = {g, subject, *recipe, recipe->seed, {sspfw_features(g)}, 1};
    sspfw_node *scale = sspfw_parameter(g, "scale", {g->data->shape[g->data->rank - 1]});
    if (below(&generator, 2))
        generator.nodes[generator.count++] = sspfw_multiply(g, generator.nodes[0], scale);
    for (const int64_t steps = 4 + below(&generator, MAX_STEPS - 3); generator.count <= steps;) {
        sspfw_node *node = step(&generator);
        if (instance_failed(&subject->model.instance))
            return node;
        if (node && size_of(node) <= MAX_FLOATS)
            generator.nodes[generator.count++] = node;
    }
    sspfw_add_metric(g, "metric", use(&generator, earlier(&generator)), SSPFW_LOWER_IS_BETTER);
    if (recipe->has_loss) {
        sspfw_node *x = gather(&generator);
        sspfw_set_loss(g, sspfw_multiply(g, x, sspfw_tanh(g, x)));
        generator.count -= (int)below(&generator, 3);
    }
    sspfw_node *output = gather(&generator);
    g->setup->outputs = subject->plan.data.outputs = (uint64_t)size_of(output);
    return output;
}
