/* A rig: one instance of a model, with weights of its own and with fences around all that it is given. */
#pragma once

#include "core/engine/job/job.h"
#include "core/engine/worker/working_set.h"

/* Start it as {0}. Must not move once created. Two rigs of one server have the same weights. */
struct rig {
    const struct server_spec *spec;
    struct arena arena;
    struct redzone *fences;
    struct model net;
    struct parameters values;
    float *gradient;
    float *elements; /* room for any one tensor */
    uint64_t random; /* of its passes */
    double loss;     /* of the latest */
    struct index_collector finder;
    struct working_set touched;
};

bool rig_create(struct rig *made, const struct server_spec *spec, bool training, struct error *error);

/* Gives it weights near the first ones. None is zero, since that would hide terms of the gradient. */
void rig_shake(struct rig *on, uint64_t key);

/* Puts rows in its batch: the dataset's or, if the model does not take those, made-up ones. */
bool rig_load(struct rig *on, uint64_t key, uint64_t rows, struct error *error);

/* Each starts with `filler` in what the model has to write. `forward` starts from the first buffers, and ends
 * with the loss. */
bool rig_forward(struct rig *on, bool training, float filler, struct error *error);
bool rig_backward(struct rig *on, float filler, struct error *error);

/* For a sparse model: sets `touched` to the weights that a push of this batch would cover. */
bool rig_survey(struct rig *on, struct error *error);

static inline uint64_t rig_outputs(const struct rig *on) {
    return on->net.batch.rows * on->net.setup.outputs;
}

void rig_destroy(struct rig *on);
