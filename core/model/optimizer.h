/* An optimizer plugin in use, with its state for each weight. */
#pragma once

#include "core/loader/instance.h"
#include "core/model/groups.h"

/* The plugin's instance for one parameter group. All instances share the optimizer's slots. */
struct group_optimizer {
    struct instance instance;
    sspfw_optimizer_setup setup;
};

/* Zero-initialize it. Must not move once created. */
struct optimizer {
    struct instance instance;
    sspfw_optimizer_setup setup;
    uint64_t count;                 /* of weights */
    float *slots[SSPFW_MAX_SLOTS];  /* its state, such as momentum: in each slot, a float for each weight */
    float *dense_gradient;          /* to scatter a sparse gradient into; all zeros between steps */
    const struct group_map *map;    /* NULL if all weights are treated alike */
    struct group_optimizer *groups; /* by group number. Those of no weight, and the frozen one, are unused */
    _Alignas(64) uint64_t steps;    /* on its own cache line, since the other members are only read */
};

/* For `count` weights. `section` is a checked optimizer section. */
bool optimizer_create(struct optimizer *optimizer, const struct plugin *plugin, const sspfw_value *section,
                      uint64_t count, const struct environment *environment, struct error *error);

/* After optimizer_create: treats each weight as its group says. */
bool optimizer_use_groups(struct optimizer *optimizer, const struct group_map *map, struct error *error);

/* Returns it to the state before its first step. */
void optimizer_reset(struct optimizer *optimizer);

void optimizer_destroy(struct optimizer *optimizer);

bool optimizer_step(struct optimizer *optimizer, float *weights, const sspfw_vector *gradient, double rate,
                    struct error *error);
