/* A lane: what one thread needs to take any worker's step. Workers may be many; lanes are few. */
#ifndef CORE_ENGINE_LANE_H
#define CORE_ENGINE_LANE_H

#include "core/engine/footprint.h"
#include "core/engine/job.h"

/* Start it as {0}. Must not move once created. */
struct lane {
    const struct job *work;
    struct arena arena;
    struct model net; /* the built-in worker's */
    float *saved_buffers;

    /* For worker plugins: a model for each server that they open, and room for weights that are not aligned.
     */
    struct model *opened;
    float *aligned;
    uint64_t aligned_capacity;

    /* For sparse pushes. The model always sees vectors of full size; a step fills in only what it touches. */
    float *weights, *gradient;
    struct surveyor finder;
};

bool lane_create(struct lane *made, const struct job *work, struct error *error);

/* Takes the gradient of the lane's batch. If `covered` is not NULL, the weights and the gradient have only
 * those entries. Sets *finite; if that is false, the buffers are as they were. */
bool lane_differentiate(struct lane *on, const struct parameters *values, const struct footprint *covered,
                        uint64_t random, float *gradient, double *loss, bool *finite, struct error *error);

/* The same floats on a 64-byte boundary, as a model needs them: a copy if they are not on one. */
float *lane_align(struct lane *on, const float *weights, uint64_t count);

void lane_destroy(struct lane *on);

#endif
