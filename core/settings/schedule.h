/* The learning rate as a function of the steps in all pushes to a server. */
#pragma once

#include "core/settings/settings.h"

struct schedule {
    enum schedule_type type;
    double rate, final, factor, every, steps, warmup;
    const sspfw_value *points;
};

/* `server` is the section with its `schedule` and `optimizer`. `planned_steps` is NO_LIMIT if that is
 * unknown. */
bool schedule_read(struct schedule *schedule, const sspfw_value *server, uint64_t planned_steps,
                   struct error *error);

double schedule_rate(const struct schedule *schedule, uint64_t steps);
