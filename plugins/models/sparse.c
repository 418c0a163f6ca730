/* A linear map of sparse rows. */
#include "plugins/models/sparse.h"

struct linear_map sparse_declare(sspfw_model_setup *setup, bool has_bias) {
    const uint64_t features = setup->data->features, outputs = setup->outputs;
    const sspfw_tensor weight = {.name = "weight",
                                 .flags = setup->data->sparse ? SSPFW_TENSOR_SPARSE : 0,
                                 .rank = 2,
                                 .shape = {outputs, features},
                                 .view_rank = 2,
                                 .view_shape = {outputs, features},
                                 .view_strides = {1, outputs},
                                 .row_width = outputs};
    struct linear_map map = {
        .outputs = outputs, .weight = setup->add_tensor(setup, &weight), .has_bias = has_bias};
    if (has_bias)
        map.bias = setup->add_tensor(setup, &(sspfw_tensor){.name = "bias", .rank = 1, .shape = {outputs}});
    return map;
}

static float gather_dot(const float *weight, const uint32_t *columns, const float *values, uint32_t length) {
    float sum = 0;
    for (uint32_t i = 0; i < length; i++)
        sum += weight[columns[i]] * values[i];
    return sum;
}

static inline void add_scaled(float *restrict sums, const float *restrict terms, float scale,
                              uint64_t count) {
    for (uint64_t j = 0; j < count; j++)
        sums[j] += scale * terms[j];
}

void sparse_forward(const struct linear_map *map, const sspfw_pass *pass) {
    const sspfw_batch *batch = pass->batch;
    const float *weight = pass->weights + map->weight;
    const uint64_t outputs = map->outputs;
    for (uint64_t r = 0; r < batch->rows; r++) {
        const uint32_t *columns = batch->columns[r], length = batch->lengths[r];
        const float *values = batch->values[r];
        float *output = pass->output + r * outputs;
        for (uint64_t j = 0; j < outputs; j++)
            output[j] = map->has_bias ? pass->weights[map->bias + j] : 0;
        if (outputs == 1)
            *output += gather_dot(weight, columns, values, length);
        else
            for (uint32_t i = 0; i < length; i++)
                add_scaled(output, weight + columns[i] * outputs, values[i], outputs);
    }
}

void sparse_backward(const struct linear_map *map, const sspfw_pass *pass) {
    const sspfw_batch *batch = pass->batch;
    float *gradient = pass->gradient + map->weight;
    const uint64_t outputs = map->outputs;
    for (uint64_t r = 0; r < batch->rows; r++) {
        const uint32_t *columns = batch->columns[r], length = batch->lengths[r];
        const float *values = batch->values[r], *output_gradient = pass->output_gradient + r * outputs;
        const float first_output_gradient = output_gradient[0];
        if (outputs == 1)
            for (uint32_t i = 0; i < length; i++)
                gradient[columns[i]] += first_output_gradient * values[i];
        else
            for (uint32_t i = 0; i < length; i++)
                add_scaled(gradient + columns[i] * outputs, output_gradient, values[i], outputs);
    }
    linear_bias_gradient(map, pass);
}

void linear_bias_gradient(const struct linear_map *map, const sspfw_pass *pass) {
    for (uint64_t j = 0; map->has_bias && j < map->outputs; j++) {
        float sum = 0;
        for (uint64_t r = 0; r < pass->batch->rows; r++)
            sum += pass->output_gradient[r * map->outputs + j];
        pass->gradient[map->bias + j] = sum;
    }
}
