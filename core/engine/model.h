/* An instance of a model plugin, with the memory that a batch needs on its way through. */
#ifndef CORE_ENGINE_MODEL_H
#define CORE_ENGINE_MODEL_H

#include "core/engine/dataset.h"
#include "core/engine/layout.h"

/* What instances are made from. */
typedef struct {
    const plugin *source;
    const sspfw_value *section;
    const sspfw_data *form;
    const environment *shared;
} model_recipe;

/* Start it as {0}. Must not move once created. */
typedef struct {
    sspfw_model_setup setup; /* first, so that its calls find the model from it */
    instance plugin;
    layout plan;
    double loss_unit; /* from the loss of scaled targets to that in their own units */
    sspfw_batch batch;
    uint64_t *indices; /* room for the batch's row numbers */
    float *output, *output_gradient;
} model;

/* If `like` is not NULL, the new instance must have that layout. */
bool model_create(model *made, const model_recipe *recipe, uint64_t max_rows, bool training,
                  const layout *like, failure *error);

/* From model->batch to model->output, in evaluation mode. `loss` may be NULL, and the batch then needs no
 * targets. */
bool model_infer(model *net, const parameters *values, double *loss, failure *error);

/* One training pass over model->batch. The gradient of sparse tensors must hold zeros. */
bool model_differentiate(model *net, const parameters *values, uint64_t random, float *gradient, double *loss,
                         failure *error);

/* The pieces of that, for a caller that writes model->output_gradient itself. */
sspfw_pass model_training_pass(model *net, const parameters *values, uint64_t random, float *gradient);
bool model_forward(model *net, const sspfw_pass *pass, failure *error);
bool model_backward(model *net, const sspfw_pass *pass, failure *error);

void model_destroy(model *net);

#endif
