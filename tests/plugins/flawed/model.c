/* A small network with one chosen mistake: output = <out, tanh(weight x + bias)> + table[row of x[0]].
 * `weight` lies transposed and padded in memory, so that a message must undo the view to name an element. */
#include "tests/plugins/flawed/endless.h"

#include <sspfw/model.h>

#include <math.h>
#include <stdbool.h>
#include <string.h>

enum {
    HIDDEN = 3,
    STRIDE = 4,
    TABLE_ROWS = 64
};

struct flawed {
    const char *flaw;
    uint64_t features, max_rows, weight, bias, out, table, seen, calls;
    float *hidden, carried;
};

static const sspfw_option options[] = {{"flaw", SSPFW_TEXT, .fallback = "none", .help = "the mistake"}, {0}};
static float shared_hidden[256 * HIDDEN];

static bool has_flaw(const struct flawed *model, const char *flaw) {
    return strcmp(model->flaw, flaw) == 0;
}

static uint64_t add_vector(sspfw_model_setup *setup, const char *name, uint32_t flags, uint64_t count) {
    return setup->add_tensor(
        setup, &(sspfw_tensor){.name = name, .flags = flags, .rank = 1, .shape = {count}, .row_width = 1});
}

static int32_t create(void *self, const sspfw_host *host, sspfw_model_setup *setup) {
    struct flawed *model = self;
    const uint64_t features = setup->data->features;
    *model =
        (struct flawed){.flaw = sspfw_text(host, "flaw"), .features = features, .max_rows = setup->max_rows};
    loop_if_flawed(model->flaw, "create");
    model->weight = setup->add_tensor(setup, &(sspfw_tensor){.name = "weight",
                                                             .rank = 2,
                                                             .shape = {HIDDEN, features},
                                                             .view_rank = 2,
                                                             .view_shape = {HIDDEN, features},
                                                             .view_strides = {1, STRIDE},
                                                             .init_uniform = 1});
    model->bias = add_vector(setup, "bias", 0, HIDDEN);
    model->table = add_vector(setup, "table", SSPFW_TENSOR_SPARSE, TABLE_ROWS);
    model->out = add_vector(setup, "out", 0, HIDDEN);
    model->seen = add_vector(setup, "seen", SSPFW_TENSOR_BUFFER, 1);
    model->hidden = has_flaw(model, "global")
                        ? shared_hidden
                        : host->allocate(host, setup->max_rows * HIDDEN - has_flaw(model, "small_scratch"),
                                         sizeof(float));
    return SSPFW_OK;
}

static uint32_t row_of(const struct flawed *model, const sspfw_batch *batch, uint64_t row) {
    return (uint32_t)(fabsf(batch->x[row * model->features]) * 20) % TABLE_ROWS;
}

static void touch(void *self, const sspfw_batch *batch, sspfw_rows *rows) {
    const struct flawed *model = self;
    for (uint64_t row = has_flaw(model, "touch_misses"); row < batch->rows; row++)
        rows->mark(rows, model->table, &(uint32_t){row_of(model, batch, row)}, 1);
}

static void add_forward_flaws(struct flawed *model, const sspfw_pass *pass) {
    const float first_input = pass->batch->x[0];
    if (has_flaw(model, "past_output"))
        pass->output[pass->batch->rows] = 0;
    if (has_flaw(model, "before_output"))
        pass->output[-2] = 0;
    if (has_flaw(model, "past_buffers"))
        pass->buffers[model->seen + 1] += 1;
    if (has_flaw(model, "writes_weights"))
        ((float *)pass->weights)[model->bias] = 0;
    if (has_flaw(model, "writes_batch"))
        pass->batch->x[1] = 0;
    if (has_flaw(model, "counts_calls"))
        pass->output[0] += (float)model->calls++;
    if (has_flaw(model, "carries_over") && model->carried != 0 && model->carried != first_input)
        pass->output[0] += model->carried;
    if (has_flaw(model, "always_drops"))
        pass->output[0] += (float)(pass->random % 2);
    if (has_flaw(model, "reads_unmarked"))
        pass->output[0] += pass->weights[model->table + TABLE_ROWS - 1];
    for (uint64_t row = 0; has_flaw(model, "rough") && row < pass->batch->rows; row++)
        pass->output[row] += sinf(1e9F * pass->weights[model->bias]);
    if (has_flaw(model, "not_finite"))
        pass->output[1] = INFINITY;
    model->carried = first_input;
}

static int32_t forward(void *self, const sspfw_pass *pass) {
    struct flawed *model = self;
    const float *weights = pass->weights;
    const uint64_t rows = has_flaw(model, "forward_max_rows") ? model->max_rows : pass->batch->rows;
    for (uint64_t row = has_flaw(model, "output_unwritten"); row < rows; row++) {
        float sum = weights[model->table + row_of(model, pass->batch, row)];
        for (uint64_t j = 0; j < HIDDEN; j++) {
            float input = weights[model->bias + j];
            for (uint64_t i = 0; i < model->features; i++)
                input += weights[model->weight + i * STRIDE + j] * pass->batch->x[row * model->features + i];
            sum += weights[model->out + j] * (model->hidden[row * HIDDEN + j] = tanhf(input));
        }
        pass->output[row] = sum + (has_flaw(model, "output_added") ? pass->output[row] : 0);
    }
    if (pass->training || has_flaw(model, "evaluation_changes"))
        pass->buffers[model->seen] += 1;
    add_forward_flaws(model, pass);
    return SSPFW_OK;
}

static void add_gradient_flaws(const struct flawed *model, const sspfw_pass *pass) {
    float *gradient = pass->gradient;
    for (uint64_t j = 0; j < HIDDEN; j++) {
        gradient[model->bias + j] *= has_flaw(model, "sign") ? -1 : 1;
        gradient[model->out + j] *= has_flaw(model, "factor") ? 2 : 1;
        gradient[model->out + j] *=
            has_flaw(model, "mean_of_max_rows") ? (float)pass->batch->rows / (float)model->max_rows : 1;
    }
    if (has_flaw(model, "one_element"))
        gradient[model->weight + 1 * STRIDE + 2] *= 1.2F;
    if (has_flaw(model, "past_gradient"))
        gradient[model->out + HIDDEN] = 0;
    if (has_flaw(model, "gap"))
        gradient[model->weight + HIDDEN] = 1;
}

static int32_t backward(void *self, const sspfw_pass *pass) {
    const struct flawed *model = self;
    loop_if_flawed(model->flaw, "backward");
    float *gradient = pass->gradient;
    const bool skips_out = has_flaw(model, "gradient_unwritten");
    memset(gradient + model->weight, 0, model->features * STRIDE * sizeof(float));
    memset(gradient + model->bias, 0, has_flaw(model, "gradient_added") ? 0 : HIDDEN * sizeof(float));
    memset(gradient + model->out, 0, (HIDDEN - skips_out) * sizeof(float));
    for (uint64_t row = 0; row < pass->batch->rows; row++) {
        float *entry = &gradient[model->table + row_of(model, pass->batch, row)];
        const float slope = pass->output_gradient[row];
        *entry =
            has_flaw(model, "table_left_out") ? 0 : slope + (has_flaw(model, "table_assigned") ? 0 : *entry);
        for (uint64_t j = 0; j < HIDDEN; j++) {
            const float value = model->hidden[row * HIDDEN + j];
            const float inner =
                slope * pass->weights[model->out + j] * (has_flaw(model, "term") ? 1 : 1 - value * value);
            if (j + skips_out < HIDDEN)
                gradient[model->out + j] += slope * value;
            gradient[model->bias + j] += inner;
            for (uint64_t i = 0; i < model->features; i++)
                gradient[model->weight + i * STRIDE + j] += inner * pass->batch->x[row * model->features + i];
        }
    }
    add_gradient_flaws(model, pass);
    return SSPFW_OK;
}

static const sspfw_model table = {.help = "a small network with one chosen mistake",
                                  .options = options,
                                  .size = sizeof(struct flawed),
                                  .create = create,
                                  .forward = forward,
                                  .backward = backward,
                                  .touch = touch};
SSPFW_MODEL(table);
