/* Runs a model outside any worker, and names the floats in its flat vectors. */
#include "core/probe/harness.h"

#include "core/model/loss.h"
#include "core/model/vector.h"

#include <inttypes.h>
#include <math.h>
#include <sspfw/random.h>
#include <string.h>

enum {
    MAX_ROWS = 256,
    DEFAULT_ROWS = 8 /* the batch size for a model that no worker trains */
};

static uint64_t largest_batch(const struct server_spec *spec) {
    const struct job *job = spec->job;
    uint64_t rows = job->built_in_role && spec == job->main_server ? job->batch_rows : 0;
    rows = spec->max_plugin_rows > rows ? spec->max_plugin_rows : rows;
    return rows == 0 ? DEFAULT_ROWS : rows < MAX_ROWS ? rows : MAX_ROWS;
}

static float *allocate_floats(struct harness *harness, const char *name, uint64_t count) {
    return redzone_allocate(&harness->arena, &harness->redzones, name, count, sizeof(float));
}

bool harness_create(struct harness *harness, const struct server_spec *spec, bool training,
                    struct error *fault) {
    const uint64_t rows = largest_batch(spec);
    const struct layout *layout = spec->layout;
    struct model *model = &harness->model;
    harness->spec = spec;
    harness->fault = fault;
    if (!model_create(model, &spec->model_spec, (struct model_use){rows, training, 0}, layout, fault) ||
        !batch_allocate_with_redzones(&model->batch, &harness->arena, &harness->redzones,
                                      spec->model_spec.row_format, rows, fault))
        return false;
    uint64_t largest = 0;
    for (uint64_t i = 0; i < layout->tensor_count; i++)
        largest = layout->tensors[i].count > largest ? layout->tensors[i].count : largest;
    harness->elements = arena_try_alloc(&harness->arena, largest, sizeof(float));
    model->output = allocate_floats(harness, "pass->output", rows * model->setup.outputs);
    model->output_gradient = allocate_floats(harness, "pass->output_gradient", rows * model->setup.outputs);
    harness->values.weights = allocate_floats(harness, "pass->weights", layout->weights);
    harness->values.buffers = allocate_floats(harness, "pass->buffers", layout->buffers);
    harness->gradient = allocate_floats(harness, "pass->gradient", layout->weights);
    if (!harness->elements || !model->output || !model->output_gradient || !harness->values.weights ||
        !harness->values.buffers || !harness->gradient)
        return fail(fault, "there is not enough memory for another copy of the weights");
    index_collector_create(&harness->collector, model);
    parameters_copy(&harness->values, &spec->initial, layout);
    harness_perturb_weights(harness, 0, false);
    return true;
}

/* The width of the uniform noise that brings a tensor's variance up to 1 / fan-in, or at most to 1 / 4. */
static float enlarging_width(const struct tensor *tensor, const float *elements) {
    const double count = (double)tensor->count, norm = floats_norm(elements, tensor->count);
    const double fan_in = tensor->declared.rank > 1 ? count / (double)tensor->declared.shape[0] : count;
    return (float)sqrt(12 * fmax(0, 1 / fmax(fan_in, 4) - norm * norm / count));
}

void harness_perturb_weights(struct harness *harness, uint64_t key, bool enlarge) {
    const struct layout *layout = harness->spec->layout;
    for (const struct tensor *tensor = layout->tensors; tensor < layout->tensors + layout->tensor_count;
         tensor++) {
        if (tensor_is_buffer(tensor))
            continue;
        tensor_gather(tensor, &harness->spec->initial, harness->elements);
        const float width = enlarge ? enlarging_width(tensor, harness->elements) : 0;
        for (float *value = harness->elements; value < harness->elements + tensor->count; value++)
            *value +=
                (sspfw_random_uniform(&key) - 0.5F) * fmaxf(width, *value == 0 ? 0.2F : 0.5F * fabsf(*value));
        tensor_scatter(tensor, harness->elements, &harness->values);
    }
}

bool harness_load_batch(struct harness *harness, uint64_t key, uint64_t rows) {
    const struct dataset *dataset = &harness->spec->job->dataset;
    const sspfw_data *format = harness->spec->model_spec.row_format;
    sspfw_batch *batch = &harness->model.batch;
    uint64_t stream = sspfw_random_key(harness->spec->job->settings.seed, key);
    batch->rows = rows;
    batch->training = 1;
    batch->random = sspfw_random_bits(&stream);
    harness->random = sspfw_random_bits(&stream);
    if (harness->spec->uses_dataset) {
        for (uint64_t row = 0; row < rows; row++)
            harness->model.indices[row] = sspfw_random_below(&stream, dataset->setup.train_rows);
        return dataset_read(dataset, SSPFW_TRAIN, harness->model.indices, batch, harness->fault);
    }
    for (uint64_t i = 0; i < rows * format->features; i++)
        batch->x[i] = sspfw_random_uniform(&stream);
    for (uint64_t i = 0; i < rows * format->outputs; i++)
        batch->y[i] = sspfw_random_uniform(&stream);
    return true;
}

static void fill(float *values, uint64_t count, float filler) {
    for (uint64_t i = 0; i < count; i++)
        values[i] = filler;
}

bool harness_forward(struct harness *harness, bool training, float filler) {
    struct model *model = &harness->model;
    const sspfw_model *calls = &model->callbacks;
    sspfw_pass pass = model_training_pass(model, &harness->values, harness->random, harness->gradient);
    pass.training = model->batch.training = training;
    if (!training)
        pass.gradient = pass.output_gradient = NULL;
    memcpy(harness->values.buffers, harness->spec->initial.buffers, model->layout.buffers * sizeof(float));
    fill(model->output, harness_output_count(harness), filler);
    fill(model->output_gradient, harness_output_count(harness), filler);
    watchdog_reset();
    if (!model_forward(model, &pass, harness->fault))
        return false;
    harness->loss = calls->loss ? calls->loss(model->self, &pass)
                                : loss_compute(model->setup.loss, model->setup.data, &pass);
    return instance_succeeded(&model->instance, SSPFW_OK, harness->fault);
}

bool harness_backward(struct harness *harness, float filler) {
    const struct layout *layout = harness->spec->layout;
    memset(harness->gradient, 0, layout->weights * sizeof(float));
    for (const struct tensor *tensor = layout->tensors; tensor < layout->tensors + layout->tensor_count;
         tensor++)
        if (filler != 0 && !(tensor->declared.flags & (SSPFW_TENSOR_BUFFER | SSPFW_TENSOR_SPARSE))) {
            fill(harness->elements, tensor->count, filler);
            tensor_scatter(tensor, harness->elements, &(struct parameters){.weights = harness->gradient});
        }
    const sspfw_pass pass =
        model_training_pass(&harness->model, &harness->values, harness->random, harness->gradient);
    watchdog_reset();
    const bool ok = model_backward(&harness->model, &pass, harness->fault);
    copy_frozen((struct group_span){&harness->spec->groups.frozen_weights, .count = layout->weights},
                harness->gradient, NULL);
    return ok;
}

bool harness_find_working_set(struct harness *harness) {
    working_set_begin(&harness->collector, &harness->working_set, &harness->arena);
    if (!working_set_add_batch(&harness->collector, harness->fault))
        return false;
    working_set_end(&harness->collector);
    return true;
}

void harness_destroy(struct harness *harness) {
    model_destroy(&harness->model);
    arena_free(&harness->arena);
}

bool tensor_contains(const struct tensor *tensor, uint64_t offset, uint64_t *index) {
    const sspfw_tensor *view = &tensor->declared;
    if (offset < tensor->offset || offset - tensor->offset >= tensor->extent)
        return false;
    uint64_t remainder = offset - tensor->offset, coordinates[SSPFW_MAX_RANK] = {0};
    while (remainder > 0) {
        uint32_t widest = SSPFW_MAX_RANK;
        for (uint32_t axis = 0; axis < view->view_rank; axis++)
            if (view->view_shape[axis] > 1 && view->view_strides[axis] <= remainder &&
                (widest == SSPFW_MAX_RANK || view->view_strides[axis] > view->view_strides[widest]))
                widest = axis;
        if (widest == SSPFW_MAX_RANK || view->view_strides[widest] == 0)
            return false;
        coordinates[widest] = remainder / view->view_strides[widest];
        remainder %= view->view_strides[widest];
        if (coordinates[widest] >= view->view_shape[widest])
            return false;
    }
    *index = 0;
    for (uint32_t axis = 0; axis < view->view_rank; axis++)
        *index = *index * view->view_shape[axis] + coordinates[axis];
    return true;
}

const char *element_name(struct arena *arena, const struct layout *layout, uint32_t vector, uint64_t offset) {
    for (const struct tensor *tensor = layout->tensors; tensor < layout->tensors + layout->tensor_count;
         tensor++) {
        const sspfw_tensor *declared = &tensor->declared;
        uint64_t index = 0;
        if ((declared->flags & SSPFW_TENSOR_BUFFER) != vector || !tensor_contains(tensor, offset, &index))
            continue;
        const char *indices = "";
        for (uint32_t axis = declared->rank; axis-- > 0; index /= declared->shape[axis])
            indices = arena_printf(arena, "%" PRIu64 "%s%s", index % declared->shape[axis],
                                   *indices ? ", " : "", indices);
        return arena_printf(arena, "`%s[%s]`", declared->name, indices);
    }
    return NULL;
}
