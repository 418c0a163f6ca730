/* Conditions made from a config's text, for their unit test and their fuzz target. */
#ifndef TESTS_UNIT_ENGINE_CONDITIONS_HARNESS_H
#define TESTS_UNIT_ENGINE_CONDITIONS_HARNESS_H

#include "core/data/conditions.h"
#include "tests/unit/datasets/harness.h"

/* `options` is the inside of the executor's mapping, with paths from the scratch folder. NULL with an error.
 */
static inline const struct conditions *conditions_from(struct arena *arena, const char *options,
                                                       uint64_t seed, uint32_t workers, struct error *error) {
    const sspfw_option *executor = settings_table;
    while (strcmp(executor->name, "executor") != 0)
        executor++;
    const sspfw_option table[] = {*executor, {0}};
    scratch_text("config.yaml", arena_printf(arena, "executor: {type: sim, %s}", options));
    const sspfw_value *config = config_read(arena, arena_strdup(arena, scratch_path("config.yaml")), error);
    const struct settings settings = {
        .seed = seed, .config = config ? config_check(arena, config, table, NULL, error) : NULL};
    const struct conditions *conditions = NULL;
    return settings.config && conditions_read(&conditions, arena, &settings, workers, error) ? conditions
                                                                                             : NULL;
}

#endif
