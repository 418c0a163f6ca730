/* Creating a model instance and running batches through it. */
#include "core/engine/model.h"

#include "core/engine/loss.h"
#include "core/engine/vector.h"

#include <inttypes.h>

static uint64_t add_tensor(sspfw_model_setup *setup, const sspfw_tensor *declared) {
    struct model *net = (struct model *)setup;
    const char *fault = layout_add_tensor(&net->plan, &net->plugin.arena, declared);
    if (!fault)
        return net->plan.tensors[net->plan.tensor_count - 1].offset;
    const sspfw_host *host = &net->plugin.host;
    host->fail_at(host, host->options, "model `%s`: tensor `%s` %s", net->plugin.source->name,
                  declared->name ? declared->name : "", fault);
    return 0;
}

static void add_layer(sspfw_model_setup *setup, const char *name, uint32_t rank, const uint64_t *shape) {
    struct model *net = (struct model *)setup;
    layout_add_layer(&net->plan, &net->plugin.arena, name, rank, shape);
}

static const char *misfit(const struct model *net, const struct layout *like) {
    const sspfw_model *calls = &net->plugin.source->as.model;
    const sspfw_data *form = net->setup.data;
    if (form->sparse && !net->setup.accepts_sparse)
        return "it takes only dense rows, and the dataset's are sparse (`libsvm` has an option `dense`)";
    if (net->plan.weights == 0)
        return "it has no weights to train";
    for (const struct tensor *which = net->plan.tensors;
         !calls->touch && which < net->plan.tensors + net->plan.tensor_count; which++)
        if (which->declared.flags & SSPFW_TENSOR_SPARSE &&
            (!form->sparse || which->extent / which->declared.row_width != form->features))
            return "it has a sparse tensor and no `touch`, so it needs sparse data and a row for each "
                   "feature";
    if (like && like->hash != net->plan.hash)
        return "its instances do not all declare the same tensors";
    if (net->setup.outputs == 0)
        return "it has no outputs";
    return calls->loss ? NULL : loss_misfit(net->setup.loss, form, net->setup.outputs);
}

bool model_create(struct model *made, const struct model_recipe *recipe, uint64_t max_rows, bool training,
                  const struct layout *like, struct error *error) {
    const sspfw_model *calls = &recipe->source->as.model;
    const sspfw_data *form = recipe->form;
    made->setup = (sspfw_model_setup){.data = form,
                                      .max_rows = max_rows,
                                      .training = training,
                                      .add_tensor = add_tensor,
                                      .add_layer = add_layer,
                                      .outputs = form->outputs};
    instance_start(&made->plugin, recipe->source, recipe->section, calls->size, recipe->shared);
    if (!instance_created(&made->plugin, calls->create(made->plugin.self, &made->plugin.host, &made->setup),
                          error))
        return false;
    if (made->setup.loss == SSPFW_LOSS_DEFAULT)
        made->setup.loss = form->task == SSPFW_REGRESSION ? SSPFW_LOSS_MSE : SSPFW_LOSS_CROSS_ENTROPY;
    const char *fault = misfit(made, like);
    if (fault)
        return refuse_at(error, recipe->section, "model `%s` cannot be used: %s", recipe->section->text,
                         fault);
    made->loss_unit = calls->loss ? 1 : target_scale(form) * target_scale(form);

    struct arena *arena = &made->plugin.arena;
    made->indices = arena_try_alloc(arena, max_rows, sizeof *made->indices);
    made->output = arena_try_alloc(arena, max_rows, made->setup.outputs * sizeof(float));
    made->output_gradient =
        arena_try_alloc(arena, training ? max_rows : 0, made->setup.outputs * sizeof(float));
    if (!made->indices || !made->output || !made->output_gradient)
        return refuse(error, "the outputs for a batch of %" PRIu64 " rows do not fit in memory", max_rows);
    return batch_allocate(&made->batch, arena, form, max_rows, error);
}

bool model_forward(struct model *net, const sspfw_pass *pass, struct error *error) {
    return instance_succeeded(&net->plugin, net->plugin.source->as.model.forward(net->plugin.self, pass),
                              error);
}

bool model_backward(struct model *net, const sspfw_pass *pass, struct error *error) {
    return instance_succeeded(&net->plugin, net->plugin.source->as.model.backward(net->plugin.self, pass),
                              error);
}

static bool forward(struct model *net, const sspfw_pass *pass, double *loss, struct error *error) {
    const sspfw_model *calls = &net->plugin.source->as.model;
    const sspfw_data *form = net->setup.data;
    if (!model_forward(net, pass, error))
        return false;
    if (!loss)
        return true;
    for (uint64_t row = 0; form->task == SSPFW_CLASSIFICATION && row < net->batch.rows; row++)
        if (!is_class(form, net->batch.y[row]))
            return fail(error, "the dataset gave the class number %g, and has %" PRIu64 " classes",
                        (double)net->batch.y[row], form->outputs);
    *loss = calls->loss ? calls->loss(net->plugin.self, pass) : loss_compute(net->setup.loss, form, pass);
    *loss *= net->loss_unit;
    return instance_succeeded(&net->plugin, SSPFW_OK, error);
}

bool model_infer(struct model *net, const struct parameters *values, double *loss, struct error *error) {
    const sspfw_pass pass = {
        .batch = &net->batch, .weights = values->weights, .buffers = values->buffers, .output = net->output};
    return forward(net, &pass, loss, error);
}

sspfw_pass model_training_pass(struct model *net, const struct parameters *values, uint64_t random,
                               float *gradient) {
    return (sspfw_pass){.batch = &net->batch,
                        .training = 1,
                        .random = random,
                        .weights = values->weights,
                        .buffers = values->buffers,
                        .output = net->output,
                        .output_gradient = net->output_gradient,
                        .gradient = gradient};
}

bool model_differentiate(struct model *net, const struct parameters *values, uint64_t random, float *gradient,
                         double *loss, struct error *error) {
    const sspfw_pass pass = model_training_pass(net, values, random, gradient);
    return forward(net, &pass, loss, error) && model_backward(net, &pass, error);
}

void model_destroy(struct model *net) {
    if (net->plugin.self && net->plugin.source->as.model.destroy)
        net->plugin.source->as.model.destroy(net->plugin.self);
    instance_stop(&net->plugin);
}
