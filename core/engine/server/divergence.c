/* The checks for divergence that are not made on every request. */
#include "core/engine/server/divergence.h"

void divergence_check(struct divergence *divergence, const struct parameters *values, uint64_t version,
                      const struct layout *layout) {
    divergence->unchecked_floats = 0;
    divergence->check_due = false;
    if (divergence->last_finite_version == version)
        return;
    if (!parameters_finite(values, layout)) {
        divergence->cause = DIVERGED_WEIGHTS;
        return;
    }
    divergence->last_finite = divergence->copy;
    divergence->last_finite_version = version;
    parameters_copy(&divergence->copy, values, layout);
}

const char *divergence_text(const struct divergence *divergence, struct arena *arena) {
    if (divergence->cause == DIVERGED_STREAK)
        return arena_printf(arena, "a worker's gradient was not finite %d times running", MAX_INVALID_STREAK);
    return divergence->cause == DIVERGED_MOSTLY ? "most gradients were not finite"
                                                : "the weights are no longer finite";
}
