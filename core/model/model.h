/* An instance of a model plugin, with the memory that a batch needs on its way through. */
#pragma once

#include "core/loader/instance.h"
#include "core/model/layout.h"
#include "core/model/sources.h"

/* What instances are made from. */
struct model_spec {
    const struct plugin *plugin;
    const sspfw_value *section;
    const sspfw_data *row_format;
    const struct environment *environment;
    const sspfw_value *freeze;  /* the list of patterns in `train.freeze`, or NULL */
    const float *class_weights; /* from `train.class_weights`, or NULL */
};

/* Zero-initialize it. Must not move once created. */
struct model {
    sspfw_model_setup setup; /* first, so that the plugin's calls can cast it to the model */
    struct instance instance;
    const sspfw_value *freeze;
    sspfw_model callbacks; /* the plugin's, or those that run its graph */
    void *self;            /* what the callbacks are given */
    struct layout layout;
    const struct model_source *sources;
    double loss_unit; /* multiplies the loss on scaled targets, to give it in the targets' own units */
    sspfw_batch batch;
    uint64_t *indices; /* the batch's row numbers */
    float *output, *output_gradient;
    double metrics[MAX_MODEL_METRICS]; /* the model's own, over the batch that was last scored */
};

/* What an instance is for. The members are as in sspfw_model_setup. */
struct model_use {
    uint64_t max_rows;
    bool training;
    uint32_t threads;
};

/* If `expected` is not NULL, the new instance must have that layout. */
bool model_create(struct model *model, const struct model_spec *model_spec, struct model_use use,
                  const struct layout *expected, struct error *error);

/* Computes model->output from model->batch, in evaluation mode. With a NULL `loss` it needs no targets; with
 * another it also computes model->metrics. */
bool model_infer(struct model *model, const struct parameters *values, double *loss, struct error *error);

/* One training pass over model->batch. The gradient of sparse tensors must hold zeros. */
bool model_gradient(struct model *model, const struct parameters *values, uint64_t random, float *gradient,
                    double *loss, struct error *error);

/* The parts of model_gradient, for a caller that writes model->output_gradient itself. */
sspfw_pass model_training_pass(struct model *model, const struct parameters *values, uint64_t random,
                               float *gradient);
bool model_forward(struct model *model, const sspfw_pass *pass, struct error *error);
bool model_backward(struct model *model, const sspfw_pass *pass, struct error *error);

void model_destroy(struct model *model);
