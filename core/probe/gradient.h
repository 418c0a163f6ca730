/* A model's gradient against finite differences. */
#pragma once

#include "core/probe/rig.h"

/* Changes the rig's weights and batch. `agreed` gets the number of comparisons that came out clearly right.
 */
bool check_gradient(struct rig *on, uint64_t *agreed, struct error *fault);
