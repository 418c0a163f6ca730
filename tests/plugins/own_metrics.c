/* Linear regression on three inputs, with two metrics of its own: the mean absolute error, and the share of
 * rows that miss by under a half. */
#include <sspfw/model.h>

#include <math.h>
#include <string.h>

enum {
    INPUTS = 3
};

struct model {
    uint64_t weight, bias;
    uint32_t mae, close;
};

static const sspfw_option options[] = {
    {"further", SSPFW_TEXT, .help = "the name of a third metric, which it never writes"}, {0}};

static int32_t create(void *self, const sspfw_host *host, sspfw_model_setup *setup) {
    struct model *model = self;
    if (setup->data->features != INPUTS)
        return host->fail(host, "it needs %d inputs", INPUTS);
    model->weight =
        setup->add_tensor(setup, &(sspfw_tensor){.name = "weight", .rank = 2, .shape = {1, INPUTS}});
    model->bias = setup->add_tensor(setup, &(sspfw_tensor){.name = "bias", .rank = 1, .shape = {1}});
    model->mae = setup->add_metric(setup, "mae", SSPFW_LOWER_IS_BETTER);
    model->close = setup->add_metric(setup, "close", SSPFW_HIGHER_IS_BETTER);
    if (sspfw_text(host, "further"))
        setup->add_metric(setup, sspfw_text(host, "further"), SSPFW_LOWER_IS_BETTER);
    return SSPFW_OK;
}

static int32_t forward(void *self, const sspfw_pass *pass) {
    const struct model *model = self;
    const sspfw_batch *batch = pass->batch;
    for (uint64_t row = 0; row < batch->rows; row++) {
        pass->output[row] = pass->weights[model->bias];
        for (uint64_t i = 0; i < INPUTS; i++)
            pass->output[row] += pass->weights[model->weight + i] * batch->x[row * INPUTS + i];
    }
    if (!pass->metrics)
        return SSPFW_OK;
    double errors = 0, close = 0;
    for (uint64_t row = 0; row < batch->rows; row++) {
        const double error = fabsf(pass->output[row] - batch->y[row]);
        errors += error;
        close += error < 0.5;
    }
    pass->metrics[model->mae] = errors / (double)batch->rows;
    pass->metrics[model->close] = close / (double)batch->rows;
    return SSPFW_OK;
}

static int32_t backward(void *self, const sspfw_pass *pass) {
    const struct model *model = self;
    memset(pass->gradient + model->weight, 0, INPUTS * sizeof(float));
    pass->gradient[model->bias] = 0;
    for (uint64_t row = 0; row < pass->batch->rows; row++) {
        pass->gradient[model->bias] += pass->output_gradient[row];
        for (uint64_t i = 0; i < INPUTS; i++)
            pass->gradient[model->weight + i] +=
                pass->output_gradient[row] * pass->batch->x[row * INPUTS + i];
    }
    return SSPFW_OK;
}

static const sspfw_model table = {.help = "linear regression with metrics of its own",
                                  .options = options,
                                  .size = sizeof(struct model),
                                  .create = create,
                                  .forward = forward,
                                  .backward = backward};
SSPFW_MODEL(table);
