/* The fuzz target for the file of `executor.conditions`. */
#include "core/base/log.h"
#include "tests/fuzz/targets.h"
#include "tests/unit/engine/conditions_harness.h"

#include <math.h>
#include <stdlib.h>

enum {
    WORKERS = 4,
    SPELLS = 8
};

/* The worker's values are in their ranges, and it is online and offline at the times that are given for that.
 */
static void follow_worker(const struct conditions *conditions, uint32_t worker) {
    double time = 0;
    for (int spell = 0; spell < SPELLS; spell++) {
        const bool online = spell % 2 == 0;
        const double next =
            (online ? conditions_next_online : conditions_next_offline)(conditions, worker, time);
        if (isinf(next))
            return;
        const struct worker_conditions at = conditions_at(conditions, worker, next);
        if (!(next >= time && conditions_online(conditions, worker, next) == online && at.slowdown >= 0 &&
              isfinite(at.slowdown) && at.up >= 1 && at.down >= 1 && at.latency >= 0 && isfinite(at.latency)))
            abort();
        time = next;
    }
}

bool fuzz_conditions(const uint8_t *bytes, size_t size) {
    log_mute();
    scratch_write("input", bytes, size);
    struct arena arena = {0};
    struct error error = {0};
    const struct conditions *conditions =
        conditions_from(&arena, "conditions: input, churn: {online: 20, offline: 5}", 0, WORKERS, &error);
    if (conditions ? error.status != STATUS_DONE
                   : error.status != STATUS_BAD_INPUT || !strstr(error.message, "input:"))
        abort();
    for (uint32_t worker = 0; conditions && worker < WORKERS; worker++)
        follow_worker(conditions, worker);
    arena_free(&arena);
    return error.status == STATUS_DONE;
}
