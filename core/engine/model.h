/* An instance of a model plugin, with the memory that a batch needs on its way through. */
#ifndef CORE_ENGINE_MODEL_H
#define CORE_ENGINE_MODEL_H

#include "core/engine/dataset.h"
#include "core/engine/layout.h"

/* What instances are made from. */
struct model_recipe {
    const struct plugin *source;
    const sspfw_value *section;
    const sspfw_data *form;
    const struct environment *shared;
};

/* Start it as {0}. Must not move once created. */
struct model {
    sspfw_model_setup setup; /* first, so that its calls find the model from it */
    struct instance plugin;
    struct layout plan;
    double loss_unit; /* from the loss of scaled targets to that in their own units */
    sspfw_batch batch;
    uint64_t *indices; /* room for the batch's row numbers */
    float *output, *output_gradient;
};

/* If `like` is not NULL, the new instance must have that layout. */
bool model_create(struct model *made, const struct model_recipe *recipe, uint64_t max_rows, bool training,
                  const struct layout *like, struct error *error);

/* From model->batch to model->output, in evaluation mode. `loss` may be NULL, and the batch then needs no
 * targets. */
bool model_infer(struct model *net, const struct parameters *values, double *loss, struct error *error);

/* One training pass over model->batch. The gradient of sparse tensors must hold zeros. */
bool model_differentiate(struct model *net, const struct parameters *values, uint64_t random, float *gradient,
                         double *loss, struct error *error);

/* The pieces of that, for a caller that writes model->output_gradient itself. */
sspfw_pass model_training_pass(struct model *net, const struct parameters *values, uint64_t random,
                               float *gradient);
bool model_forward(struct model *net, const sspfw_pass *pass, struct error *error);
bool model_backward(struct model *net, const sspfw_pass *pass, struct error *error);

void model_destroy(struct model *net);

#endif
