/* The label-skewed partition of federated learning: each class is divided among the workers in proportions
 * drawn from a Dirichlet distribution. */
#pragma once

#include "core/data/by_class.h"

/* Writes the worker of each row to `owners`. There must be a row for each worker. Each gets at least one. */
void dirichlet_owners(uint32_t *owners, const struct rows_by_class *by_class, uint32_t workers, double alpha,
                      uint64_t key, struct arena *scratch);
