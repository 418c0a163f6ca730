/* Creating a model instance and running batches through it. */
#include "core/model/model.h"
#include "core/graph/operators/create.h"
#include "core/kernels/multiplier.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/data/dataset.h"
#include "core/data/row_format.h"
#include "core/model/loss.h"
#include "core/model/patterns.h"

static uint64_t add_tensor(sspfw_model_setup *setup, const sspfw_tensor *declared) {
    struct model *model = (struct model *)setup;
    sspfw_tensor tensor = *declared;
    if (tensor.name && patterns_match(model->freeze, tensor.name))
        tensor.flags |= SSPFW_TENSOR_FROZEN;
    const char *fault = layout_add_tensor(&model->layout, &model->instance.arena, &tensor);
    if (!fault)
        return model->layout.tensors[model->layout.tensor_count - 1].offset;
    model->instance.host.fail_at(&model->instance.host, NULL, "model `%s`: tensor `%s` %s",
                                 model->instance.plugin->name, declared->name ? declared->name : "", fault);
    return 0;
}

static void add_alias(sspfw_model_setup *setup, const char *name) {
    struct model *model = (struct model *)setup;
    const char *fault = layout_add_alias(&model->layout, &model->instance.arena, name);
    if (fault)
        model->instance.host.fail_at(&model->instance.host, NULL, "model `%s`: the alias `%s` %s",
                                     model->instance.plugin->name, name ? name : "", fault);
    else if (patterns_match(model->freeze, name))
        model->layout.tensors[model->layout.tensor_count - 1].declared.flags |= SSPFW_TENSOR_FROZEN;
}

static void add_source(sspfw_model_setup *setup, const char *path) {
    struct model *model = (struct model *)setup;
    struct error error = {0};
    if (!sources_add(&model->sources, &model->instance.arena, path, &error))
        instance_fail(&model->instance, "%s", error.message);
}

/* A layer has the parameters that were declared since the layer before. */
static void add_layer(sspfw_model_setup *setup, const char *name, uint32_t rank, const uint64_t *shape) {
    struct layout *layout = &((struct model *)setup)->layout;
    struct arena *arena = &((struct model *)setup)->instance.arena;
    struct layer layer = {.name = arena_strdup(arena, name ? name : ""),
                          .rank = rank < SSPFW_MAX_RANK ? rank : SSPFW_MAX_RANK,
                          .parameters = layout->parameters};
    for (uint32_t i = 0; i < layer.rank; i++)
        layer.shape[i] = shape[i];
    for (uint64_t i = 0; i < layout->layer_count; i++)
        layer.parameters -= layout->layers[i].parameters;
    layout->layers =
        arena_grow(arena, layout->layers, &layout->layer_capacity, layout->layer_count + 1, sizeof layer);
    layout->layers[layout->layer_count++] = layer;
}

static const char *metric_problem(const struct layout *layout, const char *name, uint32_t direction) {
    static const char *const reserved[] = {"loss", "accuracy",   "auc",  "rmse",
                                           "r2",   "perplexity", "rows", "skipped"};
    if (!config_is_name(name))
        return CONFIG_NAME_RULE;
    for (size_t i = 0; i < sizeof reserved / sizeof *reserved; i++)
        if (strcmp(reserved[i], name) == 0)
            return "sspfw reports a figure of that name itself; choose another";
    for (uint32_t i = 0; i < layout->metric_count; i++)
        if (strcmp(layout->metrics[i].name, name) == 0)
            return "it has one of that name already";
    if (direction > SSPFW_HIGHER_IS_BETTER)
        return "the direction must be SSPFW_LOWER_IS_BETTER or SSPFW_HIGHER_IS_BETTER";
    return layout->metric_count == MAX_MODEL_METRICS ? "a model can have at most 16" : NULL;
}

static uint32_t add_metric(sspfw_model_setup *setup, const char *name, uint32_t direction) {
    struct model *model = (struct model *)setup;
    struct layout *layout = &model->layout;
    name = arena_strdup(&model->instance.arena, name ? name : "");
    const char *fault = metric_problem(layout, name, direction);
    if (fault) {
        model->instance.host.fail_at(&model->instance.host, NULL,
                                     "model `%s` cannot have a metric `%.100s`: %s",
                                     model->instance.plugin->name, name, fault);
        return 0;
    }
    layout->metrics[layout->metric_count] = (struct model_metric){name, direction == SSPFW_HIGHER_IS_BETTER};
    return layout->metric_count++;
}

static uint32_t is_frozen(const sspfw_model_setup *setup, const char *name) {
    return patterns_match(((const struct model *)setup)->freeze, name);
}

static const sspfw_multiplier *new_multiplier(sspfw_model_setup *setup) {
    return multiplier_create(&((struct model *)setup)->instance.host, setup);
}

static const char *model_problem(const struct model *model, const struct model_spec *spec,
                                 const struct layout *expected) {
    const sspfw_model *callbacks = &model->callbacks;
    const sspfw_data *row_format = model->setup.data;
    if (row_format->sparse && !model->setup.accepts_sparse)
        return "it takes only dense rows, and the dataset's are sparse (`libsvm` has an option `dense`, and "
               "a table `encode`)";
    if (row_format->vocabulary && !model->setup.accepts_tokens)
        return "the dataset's rows are tokens, and it takes only floats; use a model for tokens, such as "
               "`gpt` (a plugin says that it is one with `setup->accepts_tokens`)";
    if ((row_format->weighted || spec->class_weights) && callbacks->loss && !model->setup.accepts_weights)
        return "the rows have weights, and its own loss does not apply them (a plugin says that it does with "
               "`setup->accepts_weights`)";
    if (model->layout.weights == 0)
        return "it has no weights to train";
    const struct tensor *end = model->layout.tensors + model->layout.tensor_count;
    for (const struct tensor *tensor = model->layout.tensors; !callbacks->touch && tensor < end; tensor++)
        if (tensor->declared.flags & SSPFW_TENSOR_SPARSE &&
            (!row_format->sparse || tensor->extent / tensor->declared.row_width != row_format->features))
            return "it has a sparse tensor and no `touch`, so it needs sparse data and a row for each "
                   "feature";
    if (expected && expected->hash != model->layout.hash)
        return "its instances do not all declare the same tensors";
    if (expected && expected->metric_count != model->layout.metric_count)
        return "its instances do not all declare the same metrics";
    if (model->setup.outputs == 0)
        return "it has no outputs";
    return callbacks->loss ? NULL : loss_problem(model->setup.loss, row_format, model->setup.outputs);
}

bool model_create(struct model *model, const struct model_spec *model_spec, struct model_use use,
                  const struct layout *expected, struct error *error) {
    const sspfw_model *callbacks = &model->callbacks;
    const uint64_t max_rows = use.max_rows;
    model->callbacks = model_spec->plugin->as.model;
    model->freeze = model_spec->freeze;
    const sspfw_data *row_format = model_spec->row_format;
    if (row_format->positions && model_spec->plugin->revision < 2)
        return refuse_at(
            error, model_spec->section,
            "model `%s` cannot be used: the dataset has a class for each position, and the plugin was built "
            "before sspfw had those; give it `setup->outputs` outputs, and build it again",
            model_spec->section->text);
    model->setup = (sspfw_model_setup){.data = row_format,
                                       .max_rows = max_rows,
                                       .training = use.training,
                                       .add_tensor = add_tensor,
                                       .add_layer = add_layer,
                                       .new_multiplier = new_multiplier,
                                       .is_frozen = is_frozen,
                                       .add_metric = add_metric,
                                       .add_alias = add_alias,
                                       .add_source = add_source,
                                       .threads = use.threads,
                                       .outputs = row_positions(row_format) * row_format->outputs};
    instance_start(&model->instance, model_spec->plugin, model_spec->section, callbacks->size,
                   model_spec->environment);
    void *graph = callbacks->build ? graph_create(&model->instance, &model->setup, &model->callbacks) : NULL;
    if (!instance_check_setup(&model->instance, error))
        return false;
    model->self = graph ? graph : model->instance.self;
    if (!instance_create(&model->instance, callbacks->create, &model->setup, error))
        return false;
    if (model->setup.uses_host_loss)
        model->callbacks.loss = NULL;
    if (model->setup.loss == SSPFW_LOSS_DEFAULT)
        model->setup.loss = row_format->task == SSPFW_REGRESSION ? SSPFW_LOSS_MSE : SSPFW_LOSS_CROSS_ENTROPY;
    const char *fault = model_problem(model, model_spec, expected);
    if (fault)
        return refuse_at(error, model_spec->section, "model `%s` cannot be used: %s",
                         model_spec->section->text, fault);
    model->loss_unit = callbacks->loss ? 1 : target_scale(row_format) * target_scale(row_format);
    struct arena *arena = &model->instance.arena;
    model->indices = arena_try_alloc(arena, max_rows, sizeof *model->indices);
    model->output = arena_try_alloc(arena, max_rows, model->setup.outputs * sizeof(float));
    model->output_gradient =
        arena_try_alloc(arena, use.training ? max_rows : 0, model->setup.outputs * sizeof(float));
    if (!model->indices || !model->output || !model->output_gradient)
        return refuse(error, "the outputs for a batch of %" PRIu64 " rows do not fit in memory", max_rows);
    return batch_allocate(&model->batch, arena, row_format, max_rows, error);
}

bool model_forward(struct model *model, const sspfw_pass *pass, struct error *error) {
    return instance_succeeded(&model->instance, model->callbacks.forward(model->self, pass), error);
}

bool model_backward(struct model *model, const sspfw_pass *pass, struct error *error) {
    return instance_succeeded(&model->instance, model->callbacks.backward(model->self, pass), error);
}

static bool forward(struct model *model, const sspfw_pass *pass, double *loss, struct error *error) {
    const sspfw_model *callbacks = &model->callbacks;
    const sspfw_data *row_format = model->setup.data;
    if (!model_forward(model, pass, error))
        return false;
    if (!loss)
        return true;
    const uint64_t targets = model->batch.rows * target_width(row_format);
    for (uint64_t i = 0; row_format->task == SSPFW_CLASSIFICATION && i < targets; i++)
        if (!is_class(row_format, model->batch.y[i]) && !is_ignored(row_format, model->batch.y[i]))
            return fail(error, "the dataset gave the class number %g, and has %" PRIu64 " classes",
                        (double)model->batch.y[i], row_format->outputs);
    *loss = callbacks->loss ? callbacks->loss(model->self, pass)
                            : loss_compute(model->setup.loss, row_format, pass);
    *loss *= model->loss_unit;
    return instance_succeeded(&model->instance, SSPFW_OK, error);
}

bool model_infer(struct model *model, const struct parameters *values, double *loss, struct error *error) {
    for (uint32_t i = 0; i < model->layout.metric_count; i++)
        model->metrics[i] = NAN; /* one that the model does not write then has no value */
    const sspfw_pass pass = {.batch = &model->batch,
                             .weights = values->weights,
                             .buffers = values->buffers,
                             .output = model->output,
                             .metrics = loss && model->layout.metric_count > 0 ? model->metrics : NULL};
    return forward(model, &pass, loss, error);
}

sspfw_pass model_training_pass(struct model *model, const struct parameters *values, uint64_t random,
                               float *gradient) {
    return (sspfw_pass){.batch = &model->batch,
                        .training = 1,
                        .random = random,
                        .weights = values->weights,
                        .buffers = values->buffers,
                        .output = model->output,
                        .output_gradient = model->output_gradient,
                        .gradient = gradient};
}

bool model_gradient(struct model *model, const struct parameters *values, uint64_t random, float *gradient,
                    double *loss, struct error *error) {
    const sspfw_pass pass = model_training_pass(model, values, random, gradient);
    return forward(model, &pass, loss, error) && model_backward(model, &pass, error);
}

void model_destroy(struct model *model) {
    if (model->self && model->callbacks.destroy)
        model->callbacks.destroy(model->self);
    instance_stop(&model->instance);
}
