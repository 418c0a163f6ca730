/* A model that counts visits to rows. The first input of a row is its number, and the gradient is -1 at that
 * weight, so under SGD at rate 1 each weight ends as the number of times that its row was trained on. The
 * floats after the last weight are padding, which it fills with a gradient too. */
#include <sspfw/model.h>

#include <string.h>

enum {
    ROWS = 100,
    STRIDE = 128
};

static int32_t create(void *self, const sspfw_host *host, sspfw_model_setup *setup) {
    (void)host;
    *(const sspfw_data **)self = setup->data;
    setup->add_tensor(setup, &(sspfw_tensor){.name = "visits",
                                             .rank = 1,
                                             .shape = {ROWS},
                                             .view_rank = 2,
                                             .view_shape = {1, ROWS},
                                             .view_strides = {STRIDE, 1}});
    return SSPFW_OK;
}

static int32_t forward(void *self, const sspfw_pass *pass) {
    memset(pass->output, 0, pass->batch->rows * (*(const sspfw_data **)self)->outputs * sizeof(float));
    return SSPFW_OK;
}

static int32_t backward(void *self, const sspfw_pass *pass) {
    for (int i = 0; i < STRIDE; i++)
        pass->gradient[i] = i < ROWS ? 0 : 1;
    for (uint64_t row = 0; row < pass->batch->rows; row++)
        pass->gradient[(int)pass->batch->x[row * (*(const sspfw_data **)self)->features]] -= 1;
    return SSPFW_OK;
}

static const sspfw_model model = {.help = "counts the visits to each of 100 rows",
                                  .size = sizeof(const sspfw_data *),
                                  .create = create,
                                  .forward = forward,
                                  .backward = backward};
SSPFW_MODEL(model);
