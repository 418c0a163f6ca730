/* Linear, logistic and softmax regression, on dense or sparse rows. */
#include "plugins/nn/network.h"
#include "plugins/nn/options.h"
#include "plugins/nn/sparse.h"

#include <math.h>

/* Up to this many outputs, a dot product for each beats a matrix product whose vectors run across them. */
enum {
    FEW_OUTPUTS = 4
};

struct linear {
    struct network network; /* for NETWORK */
    enum {
        SPARSE,
        MATVEC,
        NETWORK
    } method;
    struct linear_map map; /* for SPARSE and MATVEC; with MATVEC, `weight` is [outputs][features] */
    struct kernels kernels;
    int64_t features;
};

static struct linear_map declare_dense(sspfw_model_setup *setup, bool has_bias) {
    const uint64_t features = setup->data->features, outputs = setup->outputs;
    const double bound = 1 / sqrt((double)features);
    const sspfw_tensor weight = {
        .name = "weight", .rank = 2, .shape = {outputs, features}, .init_uniform = bound};
    const sspfw_tensor bias = {.name = "bias", .rank = 1, .shape = {outputs}, .init_uniform = bound};
    struct linear_map map = {
        .outputs = outputs, .weight = setup->add_tensor(setup, &weight), .has_bias = has_bias};
    if (has_bias)
        map.bias = setup->add_tensor(setup, &bias);
    return map;
}

static bool build(struct linear *model, const sspfw_host *host, sspfw_model_setup *setup) {
    const bool has_bias = sspfw_integer(host, "bias");
    if (setup->data->sparse) {
        model->method = SPARSE;
        model->map = sparse_declare(setup, has_bias);
        return true;
    }
    if (setup->outputs <= FEW_OUTPUTS) {
        model->method = MATVEC;
        model->features = (int64_t)setup->data->features;
        model->map = declare_dense(setup, has_bias);
        return kernels_choose(&model->kernels, host, NULL) == SSPFW_OK;
    }
    model->method = NETWORK;
    if (!network_start(&model->network, host, setup))
        return false;
    network_flatten(&model->network);
    return network_dense(&model->network, "", (int64_t)setup->outputs, has_bias) &&
           network_finish(&model->network);
}

static int32_t create(void *self, const sspfw_host *host, sspfw_model_setup *setup) {
    setup->accepts_sparse = 1;
    if (loss_choose(host, setup) != SSPFW_OK || !build(self, host, setup))
        return SSPFW_FAILED;
    setup->add_layer(setup, "linear", 1, &setup->outputs);
    return SSPFW_OK;
}

static int32_t forward(void *self, const sspfw_pass *pass) {
    struct linear *model = self;
    const struct linear_map *map = &model->map;
    if (model->method == NETWORK)
        return network_forward(&model->network, pass);
    if (model->method == SPARSE) {
        sparse_forward(map, pass);
        return SSPFW_OK;
    }
    const float *weight = pass->weights + map->weight;
    for (uint64_t j = 0; j < map->outputs; j++, weight += model->features)
        model->kernels.ops->matvec(pass->output + j, (int64_t)map->outputs,
                                   map->has_bias ? pass->weights[map->bias + j] : 0, pass->batch->x, weight,
                                   (int64_t)pass->batch->rows, model->features);
    return SSPFW_OK;
}

static int32_t backward(void *self, const sspfw_pass *pass) {
    struct linear *model = self;
    const struct linear_map *map = &model->map;
    if (model->method == NETWORK)
        return network_backward(&model->network, pass);
    if (model->method == SPARSE) {
        sparse_backward(map, pass);
        return SSPFW_OK;
    }
    float *gradient = pass->gradient + map->weight;
    for (uint64_t j = 0; j < map->outputs; j++, gradient += model->features)
        model->kernels.ops->matvec_transposed(gradient, pass->batch->x, pass->output_gradient + j,
                                              (int64_t)map->outputs, (int64_t)pass->batch->rows,
                                              model->features);
    linear_bias_gradient(map, pass);
    return SSPFW_OK;
}

static const sspfw_option options[] = {BIAS_OPTION, LOSS_OPTION, SIZE_OPTIONS, KERNELS_OPTION, {0}};

static const sspfw_model table = {.help = "linear, logistic or softmax regression, on dense or sparse rows",
                                  .options = options,
                                  .size = sizeof(struct linear),
                                  .create = create,
                                  .forward = forward,
                                  .backward = backward};
SSPFW_MODEL(table);
