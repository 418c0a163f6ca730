/* The label-skewed partition of federated learning: each class is divided among the workers in proportions
 * drawn from a Dirichlet distribution. */
#pragma once

#include "core/data/dataset.h"
#include "core/data/row_set.h"
#include "core/settings/settings.h"

/* `available` must have a row for each worker. Each worker gets at least one. */
bool dirichlet_assign(struct row_set *shares, struct arena *arena, const struct settings *settings,
                      const struct dataset *dataset, const struct row_set *available, struct error *error);
