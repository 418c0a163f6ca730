/* The uneven partition of federated learning: each class has its own Dirichlet-distributed odds for the
 * workers. */
#ifndef CORE_ENGINE_DIRICHLET_H
#define CORE_ENGINE_DIRICHLET_H

#include "core/engine/partition.h"

/* `pool` has at least a row for each worker, and each gets at least one. */
bool dirichlet_deal(struct share *shares, struct arena *arena, const struct settings *set,
                    const struct dataset *data, const struct share *pool, struct error *error);

#endif
