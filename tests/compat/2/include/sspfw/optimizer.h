/* Optimizer plugins. An optimizer is one loop over weights. The host keeps its state, a few floats for each
 * weight, and so can hand it any part of the model: the rows that a sparse push touches, for one.
 *
 * The option table must have a number `lr`. The host reads it, applies the schedule, and passes the result.
 */
#ifndef SSPFW_OPTIMIZER_H
#define SSPFW_OPTIMIZER_H

#include <sspfw/plugin.h>

#define SSPFW_MAX_SLOTS 8

/* What `create` fills in. */
typedef struct sspfw_optimizer_setup {
    uint32_t slots; /* floats of state for each weight, up to SSPFW_MAX_SLOTS. They start as zeros */

    /* Set it if weights whose gradient is zero may be skipped. If not, a sparse push costs a dense update. */
    uint32_t skips_zeros;
} sspfw_optimizer_setup;

/* Each array has `count` floats, and none overlaps another. */
typedef struct sspfw_update {
    uint64_t count;
    uint64_t step; /* 1 in the first update */
    double rate;
    float *weights;
    const float *gradient;
    float *slots[SSPFW_MAX_SLOTS];
} sspfw_update;

typedef struct sspfw_optimizer {
    const char *help;
    const sspfw_option *options;
    uint64_t size; /* of `self` */

    /* In a replay of what revision 1 recorded, host->revision is 1, and the updates must be as they were. */
    int32_t (*create)(void *self, const sspfw_host *host, sspfw_optimizer_setup *setup);

    /* Changes each weight and its slots, from those and its gradient alone. */
    void (*update)(const void *self, const sspfw_update *update);
} sspfw_optimizer;

#define SSPFW_OPTIMIZER(table) SSPFW_DEFINE_PLUGIN(SSPFW_KIND_OPTIMIZER, sspfw_optimizer, table)

#endif
