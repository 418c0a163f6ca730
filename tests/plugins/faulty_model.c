/* Linear regression that goes wrong on a training batch in which some row's first input is `trigger`.
 * Its buffer `latest` is the first target of the latest batch. */
#include <sspfw/model.h>

#include <math.h>
#include <stdbool.h>

enum {
    FAULT_NAN,
    FAULT_INFINITY,
    FAULT_FAIL
};

struct faulty {
    const sspfw_host *host;
    uint64_t features, weight, bias, latest;
    int64_t fault;
    float trigger;
};

static const sspfw_option options[] = {
    {"fault", SSPFW_CHOICE, .fallback = "nan", .choices = "nan|infinity|fail", .help = "what goes wrong"},
    {"trigger", SSPFW_NUMBER, .fallback = "777", .help = "the first input that brings it on"},
    {0},
};

static int32_t create(void *self, const sspfw_host *host, sspfw_model_setup *setup) {
    struct faulty *model = self;
    const uint64_t features = setup->data->features;
    *model = (struct faulty){.host = host,
                             .features = features,
                             .fault = sspfw_integer(host, "fault"),
                             .trigger = (float)sspfw_number(host, "trigger")};
    model->weight =
        setup->add_tensor(setup, &(sspfw_tensor){.name = "weight", .rank = 2, .shape = {1, features}});
    model->bias = setup->add_tensor(setup, &(sspfw_tensor){.name = "bias", .rank = 1, .shape = {1}});
    model->latest = setup->add_tensor(
        setup, &(sspfw_tensor){.name = "latest", .flags = SSPFW_TENSOR_BUFFER, .rank = 1, .shape = {1}});
    return SSPFW_OK;
}

static int32_t forward(void *self, const sspfw_pass *pass) {
    const struct faulty *model = self;
    for (uint64_t row = 0; row < pass->batch->rows; row++) {
        pass->output[row] = pass->weights[model->bias];
        for (uint64_t i = 0; i < model->features; i++)
            pass->output[row] += pass->weights[model->weight + i] * pass->batch->x[row * model->features + i];
    }
    if (pass->training)
        pass->buffers[model->latest] = pass->batch->y[0];
    return SSPFW_OK;
}

static int32_t backward(void *self, const sspfw_pass *pass) {
    const struct faulty *model = self;
    float *weight = pass->gradient + model->weight, *bias = pass->gradient + model->bias;
    bool triggered = false;
    *bias = 0;
    for (uint64_t i = 0; i < model->features; i++)
        weight[i] = 0;
    for (uint64_t row = 0; row < pass->batch->rows; row++) {
        const float *x = pass->batch->x + row * model->features;
        triggered = triggered || x[0] == model->trigger;
        *bias += pass->output_gradient[row];
        for (uint64_t i = 0; i < model->features; i++)
            weight[i] += pass->output_gradient[row] * x[i];
    }
    if (triggered && model->fault == FAULT_FAIL)
        return model->host->fail(model->host, "this batch has the trigger");
    if (triggered)
        weight[model->features - 1] = model->fault == FAULT_NAN ? NAN : INFINITY;
    return SSPFW_OK;
}

static const sspfw_model table = {.help = "linear regression that goes wrong on one row",
                                  .options = options,
                                  .size = sizeof(struct faulty),
                                  .create = create,
                                  .forward = forward,
                                  .backward = backward};
SSPFW_MODEL(table);
