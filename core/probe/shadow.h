/* Shadows: the stations of two MPI ranks, in this process. Each gets its part of every request that a whole
 * station gets, and must do just as that one does. */
#ifndef CORE_PROBE_SHADOW_H
#define CORE_PROBE_SHADOW_H

#include "core/engine/station.h"
#include "core/engine/wire.h"

enum {
    SHADOW_RANKS = 2
};

/* Start it as {0}. Must not move once created. */
typedef struct {
    station posts[SHADOW_RANKS];
    inbox *boxes[SHADOW_RANKS];
    arena memory;
} shadows;

/* For a job with one server. */
bool shadows_create(shadows *made, const job *work, failure *error);

/* Call the first before the whole station handles the request, and the second after. */
bool shadows_handle(shadows *ranks, const request *asked, failure *error);
bool shadows_agree(const shadows *ranks, const station *whole, failure *error);

/* All workers have left, and the whole station has finished. */
bool shadows_finish(shadows *ranks, const station *whole, failure *error);

void shadows_destroy(shadows *ranks);

#endif
