/* One head of self-attention over a row's features, with a residual connection and one chosen mistake. Token
 * t is x[t] * embed + position[t], and the output is the sum over tokens of <head[t], token + attention>. The
 * weights start as small as GPT's, so that the query's gradient is thousands of times smaller than the
 * others. */
#include <sspfw/model.h>

#include <math.h>
#include <stdbool.h>
#include <string.h>

enum {
    TOKENS = 4,
    WIDTH = 8,
    MATRIX = WIDTH * WIDTH
};

enum {
    QUERY,
    KEY,
    VALUE,
    PROJECTIONS
};

struct transformer {
    const char *flaw;
    uint64_t embed, position, projections[PROJECTIONS], key_bias, head;
};

struct activations {
    float tokens[TOKENS][WIDTH], projected[PROJECTIONS][TOKENS][WIDTH], attention[TOKENS][TOKENS];
    float mixed[TOKENS][WIDTH];
};

static const sspfw_option options[] = {
    {"flaw", SSPFW_TEXT, .fallback = "none", .help = "the mistake"},
    {"fused", SSPFW_BOOL, .fallback = "false", .help = "one tensor for query, key and value"},
    {"init", SSPFW_NUMBER, .fallback = "0.02", .help = "the standard deviation of the first weights"},
    {"scratch", SSPFW_INT, .fallback = "1", .help = "unused floats for each row, which make it look costly"},
    {0}};

static bool has_flaw(const struct transformer *model, const char *flaw) {
    return strcmp(model->flaw, flaw) == 0;
}

static uint64_t add_matrix(const sspfw_host *host, sspfw_model_setup *setup, const char *name,
                           uint64_t rows) {
    return setup->add_tensor(setup, &(sspfw_tensor){.name = name,
                                                    .rank = 2,
                                                    .shape = {rows, WIDTH},
                                                    .init_normal = sspfw_number(host, "init")});
}

static int32_t create(void *self, const sspfw_host *host, sspfw_model_setup *setup) {
    static const char *const names[PROJECTIONS] = {"query", "key", "value"};
    struct transformer *model = self;
    if (setup->data->features != TOKENS || setup->outputs != 1)
        return host->fail(host, "it needs %d features and one output", TOKENS);
    model->flaw = sspfw_text(host, "flaw");
    host->allocate(host, setup->max_rows * (uint64_t)sspfw_integer(host, "scratch"), sizeof(float));
    model->embed = add_matrix(host, setup, "embed", 1);
    model->position = add_matrix(host, setup, "position", TOKENS);
    const bool fused = sspfw_integer(host, "fused");
    const uint64_t qkv = fused ? add_matrix(host, setup, "qkv", (uint64_t)PROJECTIONS * WIDTH) : 0;
    for (uint64_t i = 0; i < PROJECTIONS; i++)
        model->projections[i] = fused ? qkv + i * MATRIX : add_matrix(host, setup, names[i], WIDTH);
    model->key_bias =
        add_matrix(host, setup, "key_bias", 1); /* softmax cancels it, so its gradient is zero */
    model->head = add_matrix(host, setup, "head", TOKENS);
    return SSPFW_OK;
}

static float dot(const float *a, const float *b) {
    float sum = 0;
    for (int i = 0; i < WIDTH; i++)
        sum += a[i] * b[i];
    return sum;
}

static void add_scaled(float *to, float factor, const float *from) {
    for (int i = 0; i < WIDTH; i++)
        to[i] += factor * from[i];
}

static float forward_row(const struct transformer *model, const float *weights, const float *x,
                         struct activations *row) {
    memset(row, 0, sizeof *row);
    for (uint64_t t = 0; t < TOKENS; t++) {
        add_scaled(row->tokens[t], x[t], weights + model->embed);
        add_scaled(row->tokens[t], 1, weights + model->position + t * WIDTH);
        for (int p = 0; p < PROJECTIONS; p++)
            for (uint64_t i = 0; i < WIDTH; i++)
                row->projected[p][t][i] = dot(weights + model->projections[p] + i * WIDTH, row->tokens[t]);
        add_scaled(row->projected[KEY][t], 1, weights + model->key_bias);
    }
    float output = 0;
    for (uint64_t t = 0; t < TOKENS; t++) {
        float total = 0;
        for (int s = 0; s < TOKENS; s++)
            total += row->attention[t][s] =
                expf(dot(row->projected[QUERY][t], row->projected[KEY][s]) / sqrtf(WIDTH));
        add_scaled(row->mixed[t], 1, row->tokens[t]);
        for (int s = 0; s < TOKENS; s++)
            add_scaled(row->mixed[t], row->attention[t][s] /= total, row->projected[VALUE][s]);
        output += dot(weights + model->head + t * WIDTH, row->mixed[t]);
    }
    return output;
}

static int32_t forward(void *self, const sspfw_pass *pass) {
    struct activations row;
    for (uint64_t i = 0; i < pass->batch->rows; i++)
        pass->output[i] = forward_row(self, pass->weights, pass->batch->x + i * TOKENS, &row);
    return SSPFW_OK;
}

/* `slope` has the loss's gradient by each activation. */
static void backward_row(const struct transformer *model, const sspfw_pass *pass, const float *x,
                         float output_slope) {
    const float *weights = pass->weights;
    float *gradient = pass->gradient;
    struct activations row, slope = {0};
    forward_row(model, weights, x, &row);
    for (uint64_t t = 0; t < TOKENS; t++) {
        add_scaled(gradient + model->head + t * WIDTH, output_slope, row.mixed[t]);
        add_scaled(slope.tokens[t], output_slope, weights + model->head + t * WIDTH);
        float mean = 0;
        for (int s = 0; s < TOKENS; s++)
            mean += row.attention[t][s] * dot(slope.tokens[t], row.projected[VALUE][s]);
        for (int s = 0; s < TOKENS; s++) {
            const float score =
                row.attention[t][s] * (dot(slope.tokens[t], row.projected[VALUE][s]) - mean) / sqrtf(WIDTH);
            add_scaled(slope.projected[VALUE][s], row.attention[t][s], slope.tokens[t]);
            add_scaled(slope.projected[QUERY][t], score, row.projected[KEY][s]);
            add_scaled(slope.projected[KEY][s], score, row.projected[QUERY][t]);
        }
    }
    const float query_factor = has_flaw(model, "zero_query")       ? 0
                               : has_flaw(model, "unscaled_query") ? sqrtf(WIDTH)
                                                                   : 1;
    for (uint64_t t = 0; t < TOKENS; t++) {
        for (int p = 0; p < PROJECTIONS; p++)
            for (uint64_t i = 0; i < WIDTH; i++) {
                const uint64_t offset = model->projections[p] + i * WIDTH;
                add_scaled(gradient + offset, (p == QUERY ? query_factor : 1) * slope.projected[p][t][i],
                           row.tokens[t]);
                add_scaled(slope.tokens[t], slope.projected[p][t][i], weights + offset);
            }
        add_scaled(gradient + model->key_bias, 1, slope.projected[KEY][t]);
        add_scaled(gradient + model->position + t * WIDTH, 1, slope.tokens[t]);
        add_scaled(gradient + model->embed, x[t], slope.tokens[t]);
    }
}

static int32_t backward(void *self, const sspfw_pass *pass) {
    const struct transformer *model = self;
    memset(pass->gradient, 0, (model->head + (uint64_t)TOKENS * WIDTH) * sizeof(float));
    for (uint64_t i = 0; i < pass->batch->rows; i++)
        backward_row(model, pass, pass->batch->x + i * TOKENS, pass->output_gradient[i]);
    return SSPFW_OK;
}

static const sspfw_model table = {.help = "self-attention with one chosen mistake",
                                  .options = options,
                                  .size = sizeof(struct transformer),
                                  .create = create,
                                  .forward = forward,
                                  .backward = backward};
SSPFW_MODEL(table);
