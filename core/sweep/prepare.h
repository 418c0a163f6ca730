/* Checking a sweep's combinations as runs, and making the config of each run. */
#ifndef CORE_SWEEP_PREPARE_H
#define CORE_SWEEP_PREPARE_H

#include "core/loader/instance.h"
#include "core/sweep/plan.h"

/* Start it with `plan`, `shared` and `name`, and end with loader_close on `plugins`. */
struct preparation {
    struct sweep_plan *plan;
    const struct environment *shared;
    const char *name; /* for a config that gives none */
    struct loader plugins;
    bool all_simulated; /* set by prepare_settings */
};

/* Checks every combination's settings, and names the plan and the combinations' folders. A folder's name
 * follows from the checked config alone, which is how a later sweep finds the runs that it can keep. */
bool prepare_settings(struct arena *arena, struct preparation *preparation, struct error *error);

/* The slower checks: loads a combination's data and starts its plugins. */
bool prepare_job(const struct preparation *preparation, const struct combination *combination,
                 struct error *error);

/* Writes a run's config, with every default filled in and every path absolute. */
bool prepare_config(struct preparation *preparation, size_t run, const char *path, struct error *error);

#endif
