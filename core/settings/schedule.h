/* The learning rate as a function of the steps in all pushes to a server, or of its version. */
#pragma once

#include "core/settings/settings.h"

struct schedule {
    enum schedule_type type;
    bool counts_rounds; /* `every`, `steps`, `warmup` and `points` are in versions */
    double rate, final, factor, every, steps, warmup;
    const sspfw_value *points;
};

/* `server` is the section with its `schedule` and `optimizer`. Either plan is NO_LIMIT if it is
 * unknown. */
bool schedule_read(struct schedule *schedule, const sspfw_value *server, uint64_t planned_steps,
                   uint64_t planned_rounds, struct error *error);

double schedule_rate(const struct schedule *schedule, uint64_t steps, uint64_t version);
