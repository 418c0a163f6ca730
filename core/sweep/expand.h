/* Crossing a sweep's cases with its grid. */
#ifndef CORE_SWEEP_EXPAND_H
#define CORE_SWEEP_EXPAND_H

#include "core/sweep/plan.h"

/* Fills in the plan's combinations. `cases` may be NULL. `tuned` marks the keys of `best_of`. */
bool plan_expand(struct arena *arena, struct sweep_plan *plan, const sspfw_value *cases, const bool *tuned,
                 struct error *error);

/* As `policy.staleness` is under `policy`. */
bool key_is_under(const char *key, const char *section);

#endif
