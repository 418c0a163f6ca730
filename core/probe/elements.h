/* From a place in a model's flat vectors to the element of a tensor, as weight files have it. */
#pragma once

#include "core/model/layout.h"

/* Whether the float at `place` in its vector is one of the tensor's elements, and not in a gap. If so,
 * `index` gets its number in the file's order. */
bool tensor_has(const struct tensor *which, uint64_t place, uint64_t *index);

/* As `conv.weight[3, 0, 1, 2]`, or NULL for a float that no tensor has. `vector` is SSPFW_TENSOR_BUFFER or 0.
 */
const char *element_name(struct arena *arena, const struct layout *plan, uint32_t vector, uint64_t place);
