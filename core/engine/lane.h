/* A lane: what one thread needs to take any worker's step. Workers may be many; lanes are few. */
#ifndef CORE_ENGINE_LANE_H
#define CORE_ENGINE_LANE_H

#include "core/engine/job.h"

/* The weights that a sparse push covers, each once. Start it as {0}. */
typedef struct {
    uint64_t *indices;
    uint64_t count, capacity;
} footprint;

/* Start it as {0}. Must not move once created. */
typedef struct {
    sspfw_rows marker; /* first, so that `mark` finds the lane from it */
    const job *work;
    arena memory;
    model net;
    float *saved_buffers;

    /* For sparse pushes. The model always sees vectors of full size; a step fills in only what it touches. */
    float *weights, *gradient;
    uint8_t *marked; /* a bit for each weight */
    footprint *found;
    arena *found_memory;
} lane;

bool lane_create(lane *made, const job *work, failure *error);

/* Takes the gradient of the lane's batch. If `covered` is not NULL, the weights and the gradient have only
 * those entries. Sets *finite; if that is false, the buffers are as they were. */
bool lane_differentiate(lane *on, const parameters *values, const footprint *covered, uint64_t random,
                        float *gradient, double *loss, bool *finite, failure *error);

/* Finding a footprint: begin, then `lane_touch` with each batch in the lane, then end. */
void lane_begin_footprint(lane *on, footprint *found, arena *memory);
bool lane_touch(lane *on, failure *error);
void lane_end_footprint(lane *on);

void lane_destroy(lane *on);

#endif
