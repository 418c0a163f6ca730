/* Linear, logistic and softmax regression, on dense or sparse rows. */
#include "plugins/nn/loss.h"
#include "plugins/nn/sparse.h"

#include <math.h>
#include <string.h>

typedef struct {
    bool sparse;
    uint64_t features;
    sparse_map map;
} linear;

static int32_t create(void *self, const sspfw_host *host, sspfw_model_setup *setup) {
    linear *model = self;
    if (loss_choose(host, setup) != SSPFW_OK)
        return SSPFW_FAILED;
    const bool has_bias = sspfw_integer(host, "bias");
    const uint64_t features = setup->data->features, outputs = setup->outputs;
    setup->accepts_sparse = 1;
    model->sparse = setup->data->sparse;
    model->features = features;
    if (model->sparse) {
        model->map = sparse_declare(setup, has_bias);
    } else {
        const double bound = 1 / sqrt((double)features);
        const sspfw_tensor weight = {
            .name = "weight", .rank = 2, .shape = {outputs, features}, .init_uniform = bound};
        const sspfw_tensor bias = {.name = "bias", .rank = 1, .shape = {outputs}, .init_uniform = bound};
        model->map = (sparse_map){
            .outputs = outputs, .weight = setup->add_tensor(setup, &weight), .has_bias = has_bias};
        if (has_bias)
            model->map.bias = setup->add_tensor(setup, &bias);
    }
    setup->add_layer(setup, "linear", 1, &outputs);
    return SSPFW_OK;
}

static int32_t forward(void *self, const sspfw_pass *pass) {
    const linear *model = self;
    const sparse_map *map = &model->map;
    if (model->sparse) {
        sparse_forward(map, pass);
        return SSPFW_OK;
    }
    for (uint64_t r = 0; r < pass->batch->rows; r++)
        for (uint64_t j = 0; j < map->outputs; j++) {
            float sum = map->has_bias ? pass->weights[map->bias + j] : 0;
            for (uint64_t i = 0; i < model->features; i++)
                sum += pass->weights[map->weight + j * model->features + i] *
                       pass->batch->x[r * model->features + i];
            pass->output[r * map->outputs + j] = sum;
        }
    return SSPFW_OK;
}

static int32_t backward(void *self, const sspfw_pass *pass) {
    const linear *model = self;
    const sparse_map *map = &model->map;
    if (model->sparse) {
        sparse_backward(map, pass);
        return SSPFW_OK;
    }
    float *gradient = pass->gradient + map->weight;
    memset(gradient, 0, map->outputs * model->features * sizeof(float));
    for (uint64_t r = 0; r < pass->batch->rows; r++)
        for (uint64_t j = 0; j < map->outputs; j++)
            for (uint64_t i = 0; i < model->features; i++)
                gradient[j * model->features + i] +=
                    pass->output_gradient[r * map->outputs + j] * pass->batch->x[r * model->features + i];
    if (map->has_bias)
        sum_rows(pass->gradient + map->bias, pass->output_gradient, pass->batch->rows, map->outputs);
    return SSPFW_OK;
}

static void touch(void *self, const sspfw_batch *batch, sspfw_rows *rows) {
    const linear *model = self;
    if (model->sparse)
        sparse_touch(model->map.weight, batch, rows);
}

static const sspfw_option options[] = {
    {.name = "bias", .type = SSPFW_BOOL, .fallback = "true", .help = "add a constant to each output"},
    LOSS_OPTION,
    {0}};

static const sspfw_model table = {.help = "linear, logistic or softmax regression, on dense or sparse rows",
                                  .options = options,
                                  .size = sizeof(linear),
                                  .create = create,
                                  .forward = forward,
                                  .backward = backward,
                                  .touch = touch};
SSPFW_MODEL(table);
