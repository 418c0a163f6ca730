/* An optimizer plugin in use, with its state for each weight. */
#pragma once

#include "core/loader/instance.h"

/* Zero-initialize it. Must not move once created. Stopping its instance frees it. */
struct optimizer {
    struct instance instance;
    sspfw_optimizer_setup setup;
    uint64_t count;                /* of weights */
    float *slots[SSPFW_MAX_SLOTS]; /* its state, such as momentum: in each slot, a float for each weight */
    float *dense_gradient;         /* to scatter a sparse gradient into; all zeros between steps */
    _Alignas(64) uint64_t steps;   /* on its own cache line, since the other members are only read */
};

/* For `count` weights. `section` is a checked optimizer section. */
bool optimizer_create(struct optimizer *optimizer, const struct plugin *plugin, const sspfw_value *section,
                      uint64_t count, const struct environment *environment, struct error *error);

bool optimizer_step(struct optimizer *optimizer, float *weights, const sspfw_vector *gradient, double rate,
                    struct error *error);
