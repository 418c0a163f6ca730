/* A rig: one instance of a model, with weights of its own and with fences around all that it is given. */
#ifndef CORE_PROBE_RIG_H
#define CORE_PROBE_RIG_H

#include "core/engine/footprint.h"
#include "core/engine/job.h"

/* Start it as {0}. Must not move once created. Two rigs of one server have the same weights. */
typedef struct {
    const server_spec *spec;
    arena memory;
    fence *fences;
    model net;
    parameters values;
    float *gradient;
    float *elements; /* room for any one tensor */
    uint64_t random; /* of its passes */
    double loss;     /* of the latest */
    surveyor finder;
    footprint touched;
} rig;

bool rig_create(rig *made, const server_spec *spec, bool training, failure *error);

/* Gives it weights near the first ones. None is zero, since that would hide terms of the gradient. */
void rig_shake(rig *on, uint64_t key);

/* Puts rows in its batch: the dataset's or, if the model does not take those, made-up ones. */
bool rig_load(rig *on, uint64_t key, uint64_t rows, failure *error);

/* Each starts with `filler` in what the model has to write. `forward` starts from the first buffers, and ends
 * with the loss. */
bool rig_forward(rig *on, bool training, float filler, failure *error);
bool rig_backward(rig *on, float filler, failure *error);

/* For a sparse model: sets `touched` to the weights that a push of this batch would cover. */
bool rig_survey(rig *on, failure *error);

static inline uint64_t rig_outputs(const rig *on) {
    return on->net.batch.rows * on->net.setup.outputs;
}

void rig_destroy(rig *on);

#endif
