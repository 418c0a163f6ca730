/* An optimizer plugin in use, with its state for each weight. */
#ifndef CORE_ENGINE_OPTIMIZER_H
#define CORE_ENGINE_OPTIMIZER_H

#include "core/loader/instance.h"

/* Start it as {0}. Must not move once created. */
struct optimizer {
    struct instance plugin;
    sspfw_optimizer_setup setup;
    uint64_t count;
    float *slots[SSPFW_MAX_SLOTS];
    float *spread;               /* zeros, over which a sparse gradient is laid if no weight may be skipped */
    _Alignas(64) uint64_t steps; /* apart from what threads only read */
};

/* For `count` weights. `section` is a checked optimizer section. */
bool optimizer_create(struct optimizer *made, const struct plugin *source, const sspfw_value *section,
                      uint64_t count, const struct environment *shared, struct error *error);

bool optimizer_step(struct optimizer *rule, float *weights, const sspfw_vector *gradient, double rate,
                    struct error *error);

void optimizer_destroy(struct optimizer *rule);

#endif
