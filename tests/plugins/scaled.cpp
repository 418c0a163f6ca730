// A linear model in C++, with what that brings: a constructor, a destructor, the library and exceptions.
#include <sspfw/model.h>

#include <algorithm>
#include <exception>
#include <new>
#include <numeric>
#include <vector>

namespace {

struct scaled {
    std::vector<float> row; // scratch
    uint64_t weight = 0, bias = 0;
    float scale = 1;

    void load(const sspfw_batch &batch, uint64_t index) {
        const float *x = batch.x + index * row.size();
        std::transform(x, x + row.size(), row.begin(), [this](float value) { return scale * value; });
    }
};

int32_t create(void *self, const sspfw_host *host, sspfw_model_setup *setup) {
    scaled &model = *new (self) scaled;
    model.scale = static_cast<float>(sspfw_number(host, "scale"));
    try {
        model.row.resize(setup->data->features);
    } catch (const std::exception &problem) {
        return host->fail(host, "%s", problem.what());
    }
    sspfw_tensor tensor{};
    tensor.name = "weight";
    tensor.rank = 2;
    tensor.shape[0] = 1;
    tensor.shape[1] = model.row.size();
    model.weight = setup->add_tensor(setup, &tensor);
    tensor.name = "bias";
    tensor.rank = 1;
    model.bias = setup->add_tensor(setup, &tensor);
    return SSPFW_OK;
}

int32_t forward(void *self, const sspfw_pass *pass) {
    scaled &model = *static_cast<scaled *>(self);
    for (uint64_t row = 0; row < pass->batch->rows; row++) {
        model.load(*pass->batch, row);
        pass->output[row] = std::inner_product(model.row.begin(), model.row.end(),
                                               pass->weights + model.weight, pass->weights[model.bias]);
    }
    return SSPFW_OK;
}

int32_t backward(void *self, const sspfw_pass *pass) {
    scaled &model = *static_cast<scaled *>(self);
    std::fill_n(pass->gradient + model.weight, model.row.size(), 0.0F);
    pass->gradient[model.bias] = 0;
    for (uint64_t row = 0; row < pass->batch->rows; row++) {
        model.load(*pass->batch, row);
        pass->gradient[model.bias] += pass->output_gradient[row];
        for (uint64_t i = 0; i < model.row.size(); i++)
            pass->gradient[model.weight + i] += pass->output_gradient[row] * model.row[i];
    }
    return SSPFW_OK;
}

sspfw_model make_table() {
    static sspfw_option options[2];
    options[0].name = "scale";
    options[0].type = SSPFW_NUMBER;
    options[0].fallback = "1";

    sspfw_model table{};
    table.help = "linear regression on scaled inputs";
    table.options = options;
    table.size = sizeof(scaled);
    table.create = create;
    table.forward = forward;
    table.backward = backward;
    table.destroy = [](void *self) { static_cast<scaled *>(self)->~scaled(); };
    return table;
}

const sspfw_model table = make_table();

} // namespace

SSPFW_MODEL(table);
