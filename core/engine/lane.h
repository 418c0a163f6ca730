/* A lane: what one thread needs to take any worker's step. Workers may be many; lanes are few. */
#ifndef CORE_ENGINE_LANE_H
#define CORE_ENGINE_LANE_H

#include "core/engine/footprint.h"
#include "core/engine/job.h"

/* Start it as {0}. Must not move once created. */
typedef struct {
    const job *work;
    arena memory;
    model net;
    float *saved_buffers;

    /* For sparse pushes. The model always sees vectors of full size; a step fills in only what it touches. */
    float *weights, *gradient;
    surveyor finder;
} lane;

bool lane_create(lane *made, const job *work, failure *error);

/* Takes the gradient of the lane's batch. If `covered` is not NULL, the weights and the gradient have only
 * those entries. Sets *finite; if that is false, the buffers are as they were. */
bool lane_differentiate(lane *on, const parameters *values, const footprint *covered, uint64_t random,
                        float *gradient, double *loss, bool *finite, failure *error);

void lane_destroy(lane *on);

#endif
