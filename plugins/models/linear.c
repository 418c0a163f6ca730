/* Linear, logistic and softmax regression, on dense or sparse rows. */
#include "plugins/models/layers.h"
#include "plugins/models/options.h"
#include "plugins/models/sparse.h"

#include <math.h>

/* Up to this many outputs, a dot product for each beats a matrix product whose vectors run across them. */
enum {
    FEW_OUTPUTS = 4
};

/* For sparse rows, or few outputs. Other data gets a graph. */
struct linear {
    struct linear_map map;              /* on dense rows, `weight` is [outputs][features] */
    const sspfw_multiplier *multiplier; /* NULL on sparse rows */
    uint64_t features;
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

static sspfw_node *build(const sspfw_host *host, sspfw_graph *g) {
    if (g->data->sparse || loss_choose(host, g->setup) != SSPFW_OK || g->setup->outputs <= FEW_OUTPUTS)
        return NULL;
    sspfw_node *x = sspfw_flatten(g, begin_model(host, g));
    return list_layer(
        g, "linear",
        sspfw_linear(g, "", x, (int64_t)g->setup->outputs, .no_bias = !sspfw_integer(host, "bias")));
}

static int32_t create(void *self, const sspfw_host *host, sspfw_model_setup *setup) {
    struct linear *model = self;
    const bool has_bias = sspfw_integer(host, "bias"), is_sparse = setup->data->sparse;
    if (loss_choose(host, setup) != SSPFW_OK)
        return SSPFW_FAILED;
    setup->accepts_sparse = 1;
    model->features = setup->data->features;
    model->map = is_sparse ? sparse_declare(setup, has_bias) : declare_dense(setup, has_bias);
    model->multiplier = is_sparse ? NULL : setup->new_multiplier(setup);
    setup->add_layer(setup, "linear", 1, &setup->outputs);
    return is_sparse || model->multiplier ? SSPFW_OK : SSPFW_FAILED;
}

static int32_t forward(void *self, const sspfw_pass *pass) {
    const struct linear *model = self;
    const struct linear_map *map = &model->map;
    if (!model->multiplier) {
        sparse_forward(map, pass);
        return SSPFW_OK;
    }
    for (uint64_t j = 0; j < map->outputs; j++) {
        const sspfw_product product = {.rows = pass->batch->rows,
                                       .depth = model->features,
                                       .columns = 1,
                                       .a = {pass->batch->x, (int64_t)model->features, 1},
                                       .b = {pass->weights + map->weight + j * model->features, 1, 1},
                                       .c = pass->output + j,
                                       .c_row_step = (int64_t)map->outputs,
                                       .bias = map->has_bias ? pass->weights + map->bias + j : NULL};
        model->multiplier->multiply(model->multiplier, &product);
    }
    return SSPFW_OK;
}

static int32_t backward(void *self, const sspfw_pass *pass) {
    const struct linear *model = self;
    const struct linear_map *map = &model->map;
    if (!model->multiplier) {
        sparse_backward(map, pass);
        return SSPFW_OK;
    }
    for (uint64_t j = 0; j < map->outputs; j++) {
        const sspfw_product product = {.rows = 1,
                                       .depth = pass->batch->rows,
                                       .columns = model->features,
                                       .a = {pass->output_gradient + j, 0, (int64_t)map->outputs},
                                       .b = {pass->batch->x, (int64_t)model->features, 1},
                                       .c = pass->gradient + map->weight + j * model->features};
        model->multiplier->multiply(model->multiplier, &product);
    }
    linear_bias_gradient(map, pass);
    return SSPFW_OK;
}

static const sspfw_option options[] = {BIAS_OPTION, LOSS_OPTION, SIZE_OPTIONS, SSPFW_KERNELS_OPTION, {0}};

static const sspfw_model table = {.help = "linear, logistic or softmax regression, on dense or sparse rows",
                                  .options = options,
                                  .size = sizeof(struct linear),
                                  .create = create,
                                  .forward = forward,
                                  .backward = backward,
                                  .build = build};
SSPFW_MODEL(table);
