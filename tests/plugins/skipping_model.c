/* Linear regression on three inputs, which skips the gradient of `weight` if that is frozen. */
#include <sspfw/model.h>

#include <math.h>

struct skipping_model {
    uint64_t weight, bias;
    uint32_t frozen, poison;
};

static const sspfw_option options[] = {
    {"frozen", SSPFW_INT, .fallback = "0", .help = "how many of `weight` and `bias` it declares frozen"},
    {"poison", SSPFW_BOOL, .fallback = "false", .help = "write NaNs in place of nothing"},
    {"alias", SSPFW_TEXT, .help = "another name of `weight`"},
    {0},
};

static int32_t create(void *self, const sspfw_host *host, sspfw_model_setup *setup) {
    const int64_t declared = sspfw_integer(host, "frozen");
    struct skipping_model *model = self;
    model->weight = setup->add_tensor(setup, &(sspfw_tensor){.name = "weight",
                                                             .flags = declared > 0 ? SSPFW_TENSOR_FROZEN : 0,
                                                             .rank = 2,
                                                             .shape = {1, 3}});
    if (sspfw_text(host, "alias"))
        setup->add_alias(setup, sspfw_text(host, "alias"));
    model->bias = setup->add_tensor(
        setup, &(sspfw_tensor){
                   .name = "bias", .flags = declared > 1 ? SSPFW_TENSOR_FROZEN : 0, .rank = 1, .shape = {1}});
    model->frozen = declared > 0 || setup->is_frozen(setup, "weight");
    model->poison = (uint32_t)sspfw_integer(host, "poison");
    return SSPFW_OK;
}

static int32_t forward(void *self, const sspfw_pass *pass) {
    const struct skipping_model *model = self;
    for (uint64_t row = 0; row < pass->batch->rows; row++) {
        pass->output[row] = pass->weights[model->bias];
        for (uint64_t i = 0; i < 3; i++)
            pass->output[row] += pass->weights[model->weight + i] * pass->batch->x[row * 3 + i];
    }
    return SSPFW_OK;
}

static int32_t backward(void *self, const sspfw_pass *pass) {
    const struct skipping_model *model = self;
    float *weight = pass->gradient + model->weight, *bias = pass->gradient + model->bias;
    *bias = 0;
    if (!model->frozen || model->poison)
        weight[0] = weight[1] = weight[2] = model->frozen ? NAN : 0;
    for (uint64_t row = 0; row < pass->batch->rows; row++) {
        *bias += pass->output_gradient[row];
        for (uint64_t i = 0; i < 3 && !model->frozen; i++)
            weight[i] += pass->output_gradient[row] * pass->batch->x[row * 3 + i];
    }
    return SSPFW_OK;
}

static const sspfw_model model = {.help = "skips the gradient of frozen weights",
                                  .options = options,
                                  .size = sizeof(struct skipping_model),
                                  .create = create,
                                  .forward = forward,
                                  .backward = backward};
SSPFW_MODEL(model);
