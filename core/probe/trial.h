/* A trial: a short run on the real engine, on one thread and with no files, in an order that a seed decides.
 */
#pragma once

#include "core/engine/job/job.h"

struct trial {
    uint64_t seed;
    uint64_t moves;            /* after which the workers are told to stop; 0 for no limit */
    double seconds;            /* likewise */
    uint64_t checkpoint_every; /* moves, on average, after which it is saved and loaded anew; 0 for never */

    /* Only for a stand-in. */
    uint64_t pushes; /* the budget of each worker */
    bool uneven;     /* some leave earlier: at once, or in the middle of a push */
    bool spoiled;    /* some steps and some whole pushes are invalid */
    bool shadowed;   /* two ranks follow it */
};

struct trial_result {
    uint64_t hash;  /* of all servers' last weights, and of the metrics */
    uint64_t moves; /* before the workers were told to stop */
};

/* Fails on a deadlock, a write out of bounds, weights that are not finite, or a plugin's own failure. */
bool trial_run(const struct job *work, const struct trial *plan, struct trial_result *result,
               struct error *error);
