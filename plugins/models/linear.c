/* Linear, logistic and softmax regression, on dense or sparse rows. */
#include "plugins/nn/network.h"
#include "plugins/nn/options.h"
#include "plugins/nn/sparse.h"

#include <math.h>

/* Up to this many outputs, a dot product for each beats a matrix product whose vectors run across them. */
enum {
    FEW_OUTPUTS = 4
};

typedef struct {
    network layer; /* BY_MATRIX */
    enum {
        BY_ENTRIES,
        BY_DOTS,
        BY_MATRIX
    } method;
    linear_map map; /* the other two. With BY_DOTS, `weight` is [outputs][features] */
    kernels table;
    int64_t features;
} linear;

static linear_map declare_dense(sspfw_model_setup *setup, bool has_bias) {
    const uint64_t features = setup->data->features, outputs = setup->outputs;
    const double bound = 1 / sqrt((double)features);
    const sspfw_tensor weight = {
        .name = "weight", .rank = 2, .shape = {outputs, features}, .init_uniform = bound};
    const sspfw_tensor bias = {.name = "bias", .rank = 1, .shape = {outputs}, .init_uniform = bound};
    linear_map map = {.outputs = outputs, .weight = setup->add_tensor(setup, &weight), .has_bias = has_bias};
    if (has_bias)
        map.bias = setup->add_tensor(setup, &bias);
    return map;
}

static bool build(linear *model, const sspfw_host *host, sspfw_model_setup *setup) {
    const bool has_bias = sspfw_integer(host, "bias");
    if (setup->data->sparse) {
        model->method = BY_ENTRIES;
        model->map = sparse_declare(setup, has_bias);
        return true;
    }
    if (setup->outputs <= FEW_OUTPUTS) {
        model->method = BY_DOTS;
        model->features = (int64_t)setup->data->features;
        model->map = declare_dense(setup, has_bias);
        return kernels_choose(&model->table, host, NULL) == SSPFW_OK;
    }
    model->method = BY_MATRIX;
    if (!network_start(&model->layer, host, setup))
        return false;
    network_flatten(&model->layer);
    return network_dense(&model->layer, "", (int64_t)setup->outputs, has_bias) &&
           network_finish(&model->layer);
}

static int32_t create(void *self, const sspfw_host *host, sspfw_model_setup *setup) {
    setup->accepts_sparse = 1;
    if (loss_choose(host, setup) != SSPFW_OK || !build(self, host, setup))
        return SSPFW_FAILED;
    setup->add_layer(setup, "linear", 1, &setup->outputs);
    return SSPFW_OK;
}

static int32_t forward(void *self, const sspfw_pass *pass) {
    linear *model = self;
    const linear_map *map = &model->map;
    if (model->method == BY_MATRIX)
        return network_forward(&model->layer, pass);
    if (model->method == BY_ENTRIES) {
        sparse_forward(map, pass);
        return SSPFW_OK;
    }
    const float *weight = pass->weights + map->weight;
    for (uint64_t j = 0; j < map->outputs; j++, weight += model->features)
        model->table.maps->dot_rows(pass->output + j, (int64_t)map->outputs,
                                    map->has_bias ? pass->weights[map->bias + j] : 0, pass->batch->x, weight,
                                    (int64_t)pass->batch->rows, model->features);
    return SSPFW_OK;
}

static int32_t backward(void *self, const sspfw_pass *pass) {
    linear *model = self;
    const linear_map *map = &model->map;
    if (model->method == BY_MATRIX)
        return network_backward(&model->layer, pass);
    if (model->method == BY_ENTRIES) {
        sparse_backward(map, pass);
        return SSPFW_OK;
    }
    float *gradient = pass->gradient + map->weight;
    for (uint64_t j = 0; j < map->outputs; j++, gradient += model->features)
        model->table.maps->mix_rows(gradient, pass->batch->x, pass->output_gradient + j,
                                    (int64_t)map->outputs, (int64_t)pass->batch->rows, model->features);
    linear_bias_gradient(map, pass);
    return SSPFW_OK;
}

static const sspfw_option options[] = {BIAS_OPTION, LOSS_OPTION, SIZE_OPTIONS, KERNELS_OPTION, {0}};

static const sspfw_model table = {.help = "linear, logistic or softmax regression, on dense or sparse rows",
                                  .options = options,
                                  .size = sizeof(linear),
                                  .create = create,
                                  .forward = forward,
                                  .backward = backward};
SSPFW_MODEL(table);
