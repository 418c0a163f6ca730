/* The causes of divergence in words. */
#include "core/engine/server/divergence.h"

const char *divergence_text(const struct divergence *divergence, struct arena *arena) {
    if (divergence->cause == DIVERGED_STREAK)
        return arena_printf(arena, "a worker's gradient was not finite %d times running", MAX_INVALID_STREAK);
    return divergence->cause == DIVERGED_MOSTLY ? "most gradients were not finite"
                                                : "the weights are no longer finite";
}
