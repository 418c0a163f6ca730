/* Matrix factorization, as a model whose sparse rows are not the data's columns. A row of data is a user's
 * number and an item's, and the output is the product of their vectors plus a bias. */
#include <sspfw/model.h>

enum {
    ROWS = 50,
    WIDTH = 3
};

struct ratings {
    uint64_t tables[2], bias;
};

static int32_t create(void *self, const sspfw_host *host, sspfw_model_setup *setup) {
    (void)host;
    struct ratings *model = self;
    sspfw_tensor table = {.name = "users",
                          .flags = SSPFW_TENSOR_SPARSE,
                          .rank = 2,
                          .shape = {ROWS, WIDTH},
                          .row_width = WIDTH,
                          .init_normal = 0.5};
    model->tables[0] = setup->add_tensor(setup, &table);
    model->bias = setup->add_tensor(setup, &(sspfw_tensor){.name = "bias", .rank = 1, .shape = {1}});
    table.name = "items";
    model->tables[1] = setup->add_tensor(setup, &table);
    return SSPFW_OK;
}

static uint64_t place(const struct ratings *model, const sspfw_batch *batch, uint64_t row, uint64_t side) {
    return model->tables[side] + (uint64_t)batch->x[2 * row + side] * WIDTH;
}

static int32_t forward(void *self, const sspfw_pass *pass) {
    const struct ratings *model = self;
    for (uint64_t row = 0; row < pass->batch->rows; row++) {
        const float *user = pass->weights + place(model, pass->batch, row, 0),
                    *item = pass->weights + place(model, pass->batch, row, 1);
        pass->output[row] = pass->weights[model->bias];
        for (uint64_t i = 0; i < WIDTH; i++)
            pass->output[row] += user[i] * item[i];
    }
    return SSPFW_OK;
}

static int32_t backward(void *self, const sspfw_pass *pass) {
    const struct ratings *model = self;
    pass->gradient[model->bias] = 0;
    for (uint64_t row = 0; row < pass->batch->rows; row++) {
        const uint64_t user = place(model, pass->batch, row, 0), item = place(model, pass->batch, row, 1);
        pass->gradient[model->bias] += pass->output_gradient[row];
        for (uint64_t i = 0; i < WIDTH; i++) {
            pass->gradient[user + i] += pass->output_gradient[row] * pass->weights[item + i];
            pass->gradient[item + i] += pass->output_gradient[row] * pass->weights[user + i];
        }
    }
    return SSPFW_OK;
}

static void touch(void *self, const sspfw_batch *batch, sspfw_rows *rows) {
    const struct ratings *model = self;
    for (uint64_t i = 0; i < 2 * batch->rows; i++)
        rows->mark(rows, model->tables[i % 2], &(uint32_t){(uint32_t)batch->x[i]}, 1);
}

static const sspfw_model table = {.help = "matrix factorization",
                                  .size = sizeof(struct ratings),
                                  .create = create,
                                  .forward = forward,
                                  .backward = backward,
                                  .touch = touch};
SSPFW_MODEL(table);
