/* A model whose graph is the text of its option `graph`: "h = linear fc features 5; relu _; add _ h".
 *
 * A statement is a call of graph.h: its required arguments in order, and then others as `field=value`. Sizes
 * and nodes in a list have commas between them. `_` is the latest result, and the last one is the output.
 * tests/fixtures/graph/make.py reads the same text. */
#include <sspfw/graph.h>
#include <sspfw/random.h>

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_WORDS = 16,
    MAX_NAMES = 32,
    MAX_CONSTANT = 8192
};

struct reader {
    const sspfw_host *host;
    sspfw_graph *g;
    const char *words[MAX_WORDS]; /* of the present statement, from the name of the call on */
    const char *names[MAX_NAMES];
    sspfw_node *nodes[MAX_NAMES], *latest;
    int name_count;
};

/* ---- Operators of the plugin's own ---- */

/* The first input squared, times the second, which may lack the batch. */
static void square_times(const sspfw_operands *o) {
    const uint64_t size = o->nodes[1]->batched ? o->count : o->count / o->rows;
    for (uint64_t i = 0; i < o->count; i++)
        o->output[i] = o->inputs[0][i] * o->inputs[0][i] * o->inputs[1][i % size];
}

static void square_times_backward(const sspfw_operands *o) {
    const uint64_t size = o->nodes[1]->batched ? o->count : o->count / o->rows;
    memset(o->input_gradients[1], 0, size * sizeof(float));
    for (uint64_t i = 0; i < o->count; i++) {
        o->input_gradients[0][i] = o->output_gradient[i] * 2 * o->inputs[0][i] * o->inputs[1][i % size];
        o->input_gradients[1][i % size] += o->output_gradient[i] * o->inputs[0][i] * o->inputs[0][i];
    }
}

static void copy(const sspfw_operands *o) {
    memcpy(o->output, o->inputs[0], o->count * sizeof(float));
}

static void fail_in_backward(const sspfw_operands *o) {
    const sspfw_host *host = o->context;
    host->fail(host, "the backward pass reached `no_backward`");
}

/* In training it replaces about half of the ids by random ones below 10. */
static void corrupt_ids(const sspfw_operands *o) {
    uint64_t stream = o->random;
    for (uint64_t i = 0; i < o->count; i++) {
        const uint64_t id = sspfw_random_below(&stream, 20);
        o->output[i] = o->training && id < 10 ? (float)id : o->inputs[0][i];
    }
}

/* ---- Arguments ---- */

static const char *item(const char *list, int index) {
    for (; list && index > 0; index--)
        list = strchr(list, ',') ? strchr(list, ',') + 1 : NULL;
    return list;
}

static int64_t size_in(const char *list, int index) {
    return item(list, index) ? strtoll(item(list, index), NULL, 10) : 0;
}

static bool starts_list(const char *list, const char *name) {
    return strcspn(list, ",") == strlen(name) && strncmp(list, name, strlen(name)) == 0;
}

/* NULL for an unknown name, such as `null`. */
static sspfw_node *node_in(const struct reader *reader, const char *list, int index) {
    const char *name = item(list, index);
    if (!name)
        return NULL;
    for (int i = reader->name_count - 1; i >= 0; i--)
        if (starts_list(name, reader->names[i]))
            return reader->nodes[i];
    return starts_list(name, "_")          ? reader->latest
           : starts_list(name, "features") ? sspfw_features(reader->g)
           : starts_list(name, "tokens")   ? sspfw_tokens(reader->g)
           : starts_list(name, "targets")  ? sspfw_targets(reader->g)
                                           : NULL;
}

static const char *field(const struct reader *reader, const char *name) {
    for (const char *const *word = reader->words; *word; word++)
        if (strncmp(*word, name, strlen(name)) == 0 && (*word)[strlen(name)] == '=')
            return *word + strlen(name) + 1;
    return "0";
}

#define IS(name) (strcmp(reader->words[0], name) == 0)
#define NAME (strcmp(reader->words[1], "null") == 0 ? NULL : reader->words[1])
#define NODE(at) node_in(reader, reader->words[at], 0)
#define INTEGER(at) size_in(reader->words[at], 0)
#define NUMBER(at) strtod(reader->words[at], NULL)
#define INTEGER_FIELD(name) .name = size_in(field(reader, #name), 0)
#define NUMBER_FIELD(name) .name = strtod(field(reader, #name), NULL)
#define FLAG(name) .name = (uint32_t)size_in(field(reader, #name), 0)
#define FOUR(function, first, ...)                                                                           \
    function(__VA_ARGS__, first), function(__VA_ARGS__, (first) + 1), function(__VA_ARGS__, (first) + 2),    \
        function(__VA_ARGS__, (first) + 3)
#define SHAPE(at)                                                                                            \
    { FOUR(size_in, 0, reader->words[at]), FOUR(size_in, 4, reader->words[at]) }
#define NODES(at)                                                                                            \
    { FOUR(node_in, 0, reader, reader->words[at]) }

/* ---- Calls. Each function returns NULL if the call is not one of its own. ---- */

/* `constant` repeats -1, -0.75 ... 0.5. `mask` is square, with minus infinity above the diagonal. */
static sspfw_node *constant(const struct reader *reader) {
    const int64_t shape[] = SHAPE(1);
    double count = 1;
    for (int axis = 0; axis < SSPFW_MAX_RANK && shape[axis] > 0; axis++)
        count *= (double)shape[axis];
    if (count > MAX_CONSTANT && count <= INT32_MAX)
        reader->host->fail(reader->host, "a constant has at most %d values here", MAX_CONSTANT);
    float values[MAX_CONSTANT];
    for (int i = 0; i < MAX_CONSTANT; i++)
        values[i] = (float)(i % 7) / 4 - 1;
    for (int i = 0; IS("mask") && shape[0] > 0 && i < MAX_CONSTANT; i++)
        values[i] = i % shape[0] > i / shape[0] ? -INFINITY : 0;
    return sspfw_constant(reader->g, size_in(field(reader, "no_values"), 0) ? NULL : values, SHAPE(1));
}

static sspfw_node *layer(const struct reader *reader) {
    sspfw_graph *g = reader->g;
    if (IS("parameter"))
        return sspfw_parameter(g, NAME, SHAPE(2), NUMBER_FIELD(init_mean), NUMBER_FIELD(init_uniform),
                               NUMBER_FIELD(init_normal));
    if (IS("linear"))
        return sspfw_linear(g, NAME, NODE(2), INTEGER(3), FLAG(no_bias), NUMBER_FIELD(init_normal));
    if (IS("conv2d"))
        return sspfw_conv2d(g, NAME, NODE(2), INTEGER(3), INTEGER(4), INTEGER_FIELD(stride),
                            INTEGER_FIELD(padding), INTEGER_FIELD(groups), FLAG(no_bias), FLAG(no_winograd));
    if (IS("embedding"))
        return sspfw_embedding(g, NAME, NODE(2), INTEGER(3), INTEGER_FIELD(count), FLAG(sparse),
                               NUMBER_FIELD(init_normal));
    if (IS("batch_norm"))
        return sspfw_batch_norm(g, NAME, NODE(2), NUMBER_FIELD(epsilon));
    if (IS("group_norm"))
        return sspfw_group_norm(g, NAME, NODE(2), INTEGER(3), NUMBER_FIELD(epsilon));
    if (IS("layer_norm"))
        return sspfw_layer_norm(g, NAME, NODE(2), INTEGER_FIELD(axes), FLAG(no_bias), NUMBER_FIELD(epsilon));
    if (IS("rms_norm"))
        return sspfw_rms_norm(g, NAME, NODE(2), INTEGER_FIELD(axes), NUMBER_FIELD(epsilon));
    if (IS("attention"))
        return sspfw_attention(g, NAME, NODE(2), INTEGER(3), FLAG(causal), FLAG(no_bias),
                               NUMBER_FIELD(dropout));
    if (IS("lstm"))
        return sspfw_lstm(g, NAME, NODE(2), INTEGER(3), INTEGER_FIELD(layers), FLAG(bidirectional));
    if (IS("gru"))
        return sspfw_gru(g, NAME, NODE(2), INTEGER(3), INTEGER_FIELD(layers), FLAG(bidirectional));
    return NULL;
}

static sspfw_node *arithmetic(const struct reader *reader) {
    static const char *const functions[] = {"relu", "tanh", "sigmoid", "exp", "sqrt", "gelu", "silu", "log"},
                             *const operators[] = {"add", "subtract", "multiply", "divide"};
    sspfw_graph *g = reader->g;
    for (uint32_t i = 0; i <= SSPFW_LOG; i++)
        if (IS(functions[i]))
            return sspfw_apply(g, i, NODE(1));
    for (uint32_t i = 0; i <= SSPFW_DIVIDE; i++)
        if (IS(operators[i]))
            return SSPFW_CALL(g, arithmetic, i, NODE(1), NODE(2));
    if (IS("matmul"))
        return sspfw_matmul(g, NODE(1), NODE(2));
    if (IS("softmax"))
        return sspfw_softmax(g, NODE(1), INTEGER(2));
    if (IS("log_softmax"))
        return sspfw_log_softmax(g, NODE(1), INTEGER(2));
    if (IS("sum"))
        return sspfw_sum(g, NODE(1), INTEGER(2), FLAG(keep_axis));
    if (IS("mean"))
        return sspfw_mean(g, NODE(1), INTEGER(2), FLAG(keep_axis));
    if (IS("attend"))
        return sspfw_attend(g, NODE(1), INTEGER(2), FLAG(causal), NUMBER_FIELD(dropout));
    if (IS("dropout"))
        return sspfw_dropout(g, NODE(1), NUMBER(2), FLAG(channels));
    if (IS("scalar"))
        return sspfw_scalar(g, NUMBER(1));
    return IS("constant") || IS("mask") ? constant(reader) : NULL;
}

static sspfw_node *reshaping(const struct reader *reader) {
    sspfw_graph *g = reader->g;
    if (IS("max_pool"))
        return sspfw_max_pool(g, NODE(1), INTEGER(2), INTEGER_FIELD(stride));
    if (IS("avg_pool"))
        return sspfw_avg_pool(g, NODE(1), INTEGER(2), INTEGER_FIELD(stride));
    if (IS("global_avg_pool"))
        return sspfw_global_avg_pool(g, NODE(1));
    if (IS("reshape"))
        return sspfw_reshape(g, NODE(1), SHAPE(2));
    if (IS("flatten"))
        return sspfw_flatten(g, NODE(1));
    if (IS("transpose"))
        return sspfw_transpose(g, NODE(1), INTEGER(2), INTEGER(3));
    if (IS("slice"))
        return sspfw_slice(g, NODE(1), INTEGER(2), INTEGER(3), INTEGER(4));
    if (IS("concatenate"))
        return sspfw_concatenate(g, INTEGER(1), NODES(2));
    return IS("channels_last") ? sspfw_channels_last(g, NODE(1)) : NULL;
}

static sspfw_node *custom(const struct reader *reader) {
    sspfw_graph *g = reader->g;
    if (IS("square_times"))
        return sspfw_custom(g, "square_times", square_times, square_times_backward, NODES(1));
    if (IS("detach")) /* with the shape that follows, if any */
        return sspfw_custom(g, "detach", copy, NULL, NODES(1), .shape = SHAPE(2));
    if (IS("no_backward"))
        return sspfw_custom(g, "no_backward", copy, fail_in_backward, NODES(1),
                            .context = (void *)reader->host);
    if (IS("corrupt_ids"))
        return sspfw_custom(g, "corrupt_ids", corrupt_ids, NULL, NODES(1));
    return IS("no_forward") ? sspfw_custom(g, NULL, NULL, NULL, NODES(1)) : NULL;
}

static void run_statement(struct reader *reader) {
    sspfw_node *(*const families[])(const struct reader *) = {layer, arithmetic, reshaping, custom};
    sspfw_graph *g = reader->g;
    if (IS("scope")) {
        sspfw_scope(g, "%*s", (int)size_in(field(reader, "length"), 0), reader->words[1]);
    } else if (IS("end_scope")) {
        sspfw_end_scope(g);
    } else if (IS("set_loss")) {
        sspfw_set_loss(g, NODE(1));
    } else if (IS("add_metric")) {
        sspfw_add_metric(g, NAME, NODE(2), SSPFW_LOWER_IS_BETTER);
    } else if (IS("use")) {
        reader->latest = NODE(1);
    } else {
        sspfw_node *result = NULL;
        for (size_t i = 0; !result && i < sizeof families / sizeof *families; i++)
            result = families[i](reader);
        /* Every size of every node is above 0, even after a mistake, so a plugin may divide by it. */
        for (uint32_t axis = 0; result && axis < result->rank; axis++)
            if (result->shape[axis] < 1)
                abort();
        if (!result)
            reader->host->fail(reader->host, "there is no call `%s`", reader->words[0]);
        reader->latest = result;
    }
}

static sspfw_node *build(const sspfw_host *host, sspfw_graph *g) {
    struct reader reader = {.host = host, .g = g};
    const size_t bytes = strlen(sspfw_text(host, "graph")) + 1;
    char *text = host->allocate(host, bytes, 1), *statement = NULL;
    memcpy(text, sspfw_text(host, "graph"), bytes);
    while ((statement = strtok_r(text, ";", &text))) {
        const char *words[MAX_WORDS + 2] = {0};
        for (int i = 0; i < MAX_WORDS - 1; i++)
            words[i] = strtok_r(statement, " \n", &statement);
        const bool is_named = words[1] && strcmp(words[1], "=") == 0;
        memcpy(reader.words, words + (is_named ? 2 : 0), sizeof reader.words);
        run_statement(&reader);
        if (is_named && reader.name_count < MAX_NAMES) {
            reader.names[reader.name_count] = words[0];
            reader.nodes[reader.name_count++] = reader.latest;
        }
    }
    return reader.latest;
}

static const sspfw_option options[] = {{"graph", SSPFW_TEXT, .flags = SSPFW_REQUIRED},
                                       {"inputs", SSPFW_INT, .flags = 0},
                                       {"outputs", SSPFW_INT, .flags = 0},
                                       SSPFW_KERNELS_OPTION,
                                       {0}};
static const sspfw_model table = {.help = "a graph from a text", .options = options, .build = build};
SSPFW_MODEL(table);
