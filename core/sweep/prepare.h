/* Checks a sweep's combinations as runs, and makes the config of each run. */
#pragma once

#include "core/sweep/plan.h"
#include "core/sweep/sweep.h"

/* Start it with `plan` and `request`, and end it with loader_close on `plugins`. */
struct preparation {
    struct sweep_plan *plan;
    const struct sweep_request *request;
    struct loader plugins;

    /* prepare_settings sets the rest. */
    bool all_simulated;
    const char **inputs; /* the real paths of the config file, and of every file that a combination names */
    uint64_t input_count, input_capacity;
};

/* Checks every combination's settings, and names the plan and the combinations' folders. A folder's name
 * depends only on the checked config, which is how a later sweep finds the runs that it can keep. */
bool prepare_settings(struct arena *arena, struct preparation *preparation, struct error *error);

/* A new key of the config, or a plugin's new option, changes every folder's name. This gives a combination
 * that has no folder in the sweep's `folder` one whose stored config, with today's defaults, is its own. */
void prepare_earlier_folders(struct arena *arena, struct preparation *preparation, const char *folder);

/* Makes the slower checks: loads a combination's data and starts its plugins. */
bool prepare_job(const struct preparation *preparation, const struct combination *combination,
                 struct error *error);

/* Writes a run's config, with every default filled in and every path absolute. */
bool prepare_config(struct preparation *preparation, size_t run, const char *path, struct error *error);
