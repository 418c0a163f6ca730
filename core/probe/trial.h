/* A trial: a short run on the real engine, on one thread and with no files, in an order that a seed decides.
 */
#ifndef CORE_PROBE_TRIAL_H
#define CORE_PROBE_TRIAL_H

#include "core/engine/job.h"

typedef struct {
    uint64_t seed;
    uint64_t moves;            /* after which the workers are told to stop; 0 for no limit */
    double seconds;            /* likewise */
    uint64_t checkpoint_every; /* moves, on average, after which it is saved and loaded anew; 0 for never */

    /* Only for a stand-in. */
    uint64_t pushes; /* the budget of each worker */
    bool uneven;     /* some leave earlier: at once, or in the middle of a push */
    bool spoiled;    /* some steps and some whole pushes are invalid */
    bool shadowed;   /* two ranks follow it */
} trial;

typedef struct {
    uint64_t hash;  /* of all servers' last weights, and of the metrics */
    uint64_t moves; /* before the workers were told to stop */
} trial_result;

/* Fails on a deadlock, a write out of bounds, weights that are not finite, or a plugin's own failure. */
bool trial_run(const job *work, const trial *plan, trial_result *result, failure *error);

#endif
