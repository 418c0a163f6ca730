/* Shadows: the stations of two MPI ranks, in this process. Each gets its part of every request that a whole
 * station gets, and must do just as that one does. */
#pragma once

#include "core/engine/job/wire.h"
#include "core/engine/server/dispatcher.h"

enum {
    SHADOW_RANKS = 2
};

/* Start it as {0}. Must not move once created. */
struct shadows {
    struct dispatcher posts[SHADOW_RANKS];
    struct received_request *boxes[SHADOW_RANKS];
    struct arena arena;
};

/* For a job with one server. */
bool shadows_create(struct shadows *made, const struct job *work, struct error *error);

/* Call the first before the whole station handles the request, and the second after. */
bool shadows_handle(struct shadows *ranks, const struct request *asked, struct error *error);
bool shadows_agree(const struct shadows *ranks, const struct dispatcher *whole, struct error *error);

/* All workers have left, and the whole station has finished. */
bool shadows_finish(struct shadows *ranks, const struct dispatcher *whole, struct error *error);

void shadows_destroy(struct shadows *ranks);
