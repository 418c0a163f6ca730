/* Running a model outside any worker. */
#include "core/probe/rig.h"

#include "core/model/loss.h"
#include "core/model/vector.h"
#include "core/probe/batch.h"

#include <sspfw/random.h>
#include <string.h>

enum {
    MAX_ROWS = 256,
    ROWS_IF_UNTRAINED = 8
};

static uint64_t largest_batch(const struct server_spec *spec) {
    const struct job *work = spec->job;
    uint64_t rows = work->built_in_role && spec == work->main_server ? work->batch_rows : 0;
    rows = spec->max_plugin_rows > rows ? spec->max_plugin_rows : rows;
    return rows == 0 ? ROWS_IF_UNTRAINED : rows < MAX_ROWS ? rows : MAX_ROWS;
}

static float *fenced_floats(struct rig *on, const char *name, uint64_t count) {
    return redzone_allocate(&on->arena, &on->fences, name, count, sizeof(float));
}

bool rig_create(struct rig *made, const struct server_spec *spec, bool training, struct error *error) {
    const uint64_t rows = largest_batch(spec);
    const struct layout *plan = spec->layout;
    struct model *net = &made->net;
    made->spec = spec;
    if (!model_create(net, &spec->model_spec, rows, training, plan, error) ||
        !batch_fence(&net->batch, &made->arena, &made->fences, spec->model_spec.row_format, rows, error))
        return false;
    uint64_t largest = 0;
    for (uint64_t i = 0; i < plan->tensor_count; i++)
        largest = plan->tensors[i].count > largest ? plan->tensors[i].count : largest;
    made->elements = arena_try_alloc(&made->arena, largest, sizeof(float));
    net->output = fenced_floats(made, "pass->output", rows * net->setup.outputs);
    net->output_gradient = fenced_floats(made, "pass->output_gradient", rows * net->setup.outputs);
    made->values.weights = fenced_floats(made, "pass->weights", plan->weights);
    made->values.buffers = fenced_floats(made, "pass->buffers", plan->buffers);
    made->gradient = fenced_floats(made, "pass->gradient", plan->weights);
    if (!made->elements || !net->output || !net->output_gradient || !made->values.weights ||
        !made->values.buffers || !made->gradient)
        return fail(error, "there is not enough memory for another copy of the weights");
    index_collector_create(&made->finder, net);
    parameters_copy(&made->values, &spec->initial, plan);
    rig_shake(made, 0);
    return true;
}

void rig_shake(struct rig *on, uint64_t key) {
    const struct layout *plan = on->spec->layout;
    for (const struct tensor *which = plan->tensors; which < plan->tensors + plan->tensor_count; which++) {
        if (which->declared.flags & SSPFW_TENSOR_BUFFER)
            continue;
        tensor_gather(which, &on->spec->initial, on->elements);
        for (float *value = on->elements; value < on->elements + which->count; value++)
            *value += (sspfw_random_uniform(&key) - 0.5F) * (*value == 0 ? 0.2F : 0.5F * *value);
        tensor_scatter(which, on->elements, &on->values);
    }
}

bool rig_load(struct rig *on, uint64_t key, uint64_t rows, struct error *error) {
    const struct dataset *data = &on->spec->job->dataset;
    const sspfw_data *form = on->spec->model_spec.row_format;
    sspfw_batch *batch = &on->net.batch;
    uint64_t stream = sspfw_random_key(on->spec->job->settings.seed, key);
    batch->rows = rows;
    batch->training = 1;
    batch->random = sspfw_random_bits(&stream);
    on->random = sspfw_random_bits(&stream);
    if (on->spec->uses_dataset) {
        for (uint64_t row = 0; row < rows; row++)
            on->net.indices[row] = sspfw_random_below(&stream, data->setup.train_rows);
        return dataset_read(data, SSPFW_TRAIN, on->net.indices, batch, error);
    }
    for (uint64_t i = 0; i < rows * form->features; i++)
        batch->x[i] = sspfw_random_uniform(&stream);
    for (uint64_t i = 0; i < rows * form->outputs; i++)
        batch->y[i] = sspfw_random_uniform(&stream);
    return true;
}

static void fill(float *values, uint64_t count, float filler) {
    for (uint64_t i = 0; i < count; i++)
        values[i] = filler;
}

bool rig_forward(struct rig *on, bool training, float filler, struct error *error) {
    struct model *net = &on->net;
    const sspfw_model *calls = &net->instance.plugin->as.model;
    sspfw_pass pass = model_training_pass(net, &on->values, on->random, on->gradient);
    pass.training = net->batch.training = training;
    if (!training)
        pass.gradient = pass.output_gradient = NULL;
    memcpy(on->values.buffers, on->spec->initial.buffers, net->layout.buffers * sizeof(float));
    fill(net->output, rig_outputs(on), filler);
    fill(net->output_gradient, rig_outputs(on), filler);
    if (!model_forward(net, &pass, error))
        return false;
    on->loss = calls->loss ? calls->loss(net->instance.self, &pass)
                           : loss_compute(net->setup.loss, net->setup.data, &pass);
    return instance_succeeded(&net->instance, SSPFW_OK, error);
}

bool rig_backward(struct rig *on, float filler, struct error *error) {
    const struct layout *plan = on->spec->layout;
    memset(on->gradient, 0, plan->weights * sizeof(float));
    for (const struct tensor *which = plan->tensors; which < plan->tensors + plan->tensor_count; which++)
        if (filler != 0 && !(which->declared.flags & (SSPFW_TENSOR_BUFFER | SSPFW_TENSOR_SPARSE))) {
            fill(on->elements, which->count, filler);
            tensor_scatter(which, on->elements, &(struct parameters){.weights = on->gradient});
        }
    const sspfw_pass pass = model_training_pass(&on->net, &on->values, on->random, on->gradient);
    return model_backward(&on->net, &pass, error);
}

bool rig_survey(struct rig *on, struct error *error) {
    working_set_begin(&on->finder, &on->touched, &on->arena);
    if (!working_set_add_batch(&on->finder, error))
        return false;
    working_set_end(&on->finder);
    return true;
}

void rig_destroy(struct rig *on) {
    index_collector_destroy(&on->finder);
    model_destroy(&on->net);
    arena_free(&on->arena);
}
