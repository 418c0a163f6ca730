/* A model of sequences. The logits at a position are a row of `last` for its input, plus a row of `before`
 * for the input one earlier. With one class a row, only the row's end is a position. Float inputs are whole
 * numbers below `outputs`. */
#include <sspfw/model.h>
#include <string.h>

struct two_tokens {
    const sspfw_data *data;
    uint64_t tables[2], table_floats, positions, width;
};

static const sspfw_option options[] = {{.name = "loss",
                                        .type = SSPFW_CHOICE,
                                        .choices = "default|mse|cross_entropy|logistic",
                                        .fallback = "default",
                                        .help = "the host's loss"},
                                       {.name = "init",
                                        .type = SSPFW_NUMBER,
                                        .fallback = "0.5",
                                        .help = "the standard deviation of the first weights"},
                                       {.name = "max_rows",
                                        .type = SSPFW_INT,
                                        .help = "fails if the host's batches may have more rows than this"},
                                       {0}};

static int32_t create(void *self, const sspfw_host *host, sspfw_model_setup *setup) {
    struct two_tokens *model = self;
    const sspfw_data *data = model->data = setup->data;
    const uint64_t vocabulary = data->vocabulary ? data->vocabulary : data->outputs;
    if (sspfw_integer(host, "max_rows") && setup->max_rows > (uint64_t)sspfw_integer(host, "max_rows"))
        return host->fail(host, "batches may have %d rows", (int)setup->max_rows);
    setup->accepts_tokens = 1;
    setup->loss = (uint32_t)sspfw_integer(host, "loss");
    model->positions = data->positions ? data->positions : 1;
    if (setup->loss == SSPFW_LOSS_LOGISTIC)
        setup->outputs = model->positions;
    model->width = setup->outputs / model->positions;
    model->table_floats = vocabulary * model->width;
    for (int back = 0; back < 2; back++)
        model->tables[back] =
            setup->add_tensor(setup, &(sspfw_tensor){.name = back ? "before" : "last",
                                                     .rank = 2,
                                                     .shape = {vocabulary, model->width},
                                                     .init_normal = sspfw_number(host, "init")});
    return SSPFW_OK;
}

/* The offset of the weights that output `index` takes from a table, or -1 at the start of a row. */
static int64_t weight_of(const struct two_tokens *model, const sspfw_batch *batch, uint64_t index,
                         uint64_t back) {
    const uint64_t features = model->data->features, position = index / model->width;
    const uint64_t column = features - model->positions + position % model->positions;
    if (column < back)
        return -1;
    const uint64_t input = position / model->positions * features + column - back;
    const uint64_t token =
        model->data->vocabulary ? (uint64_t)batch->tokens[input] : (uint64_t)batch->x[input];
    return (int64_t)(model->tables[back] + token * model->width + index % model->width);
}

static int32_t forward(void *self, const sspfw_pass *pass) {
    const struct two_tokens *model = self;
    for (uint64_t i = 0; i < pass->batch->rows * model->positions * model->width; i++) {
        const int64_t before = weight_of(model, pass->batch, i, 1);
        pass->output[i] =
            pass->weights[weight_of(model, pass->batch, i, 0)] + (before < 0 ? 0 : pass->weights[before]);
    }
    return SSPFW_OK;
}

static int32_t backward(void *self, const sspfw_pass *pass) {
    const struct two_tokens *model = self;
    for (uint64_t back = 0; back < 2; back++) {
        memset(pass->gradient + model->tables[back], 0, model->table_floats * sizeof(float));
        for (uint64_t i = 0; i < pass->batch->rows * model->positions * model->width; i++) {
            const int64_t weight = weight_of(model, pass->batch, i, back);
            if (weight >= 0)
                pass->gradient[weight] += pass->output_gradient[i];
        }
    }
    return SSPFW_OK;
}

static const sspfw_model model = {.help = "predicts from the last two tokens",
                                  .options = options,
                                  .size = sizeof(struct two_tokens),
                                  .create = create,
                                  .forward = forward,
                                  .backward = backward};
SSPFW_MODEL(model);
