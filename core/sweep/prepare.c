/* Checks a sweep's combinations with the engine, and writes each run's config. */
#include "core/sweep/prepare.h"

#include "core/base/files.h"
#include "core/base/hash.h"
#include "core/engine/job/criterion.h"
#include "core/engine/setup/setup.h"
#include "core/sweep/folder.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const sspfw_value *with_seed(struct arena *arena, const sspfw_value *config, int64_t seed,
                                    struct error *error) {
    return config ? config_assign(arena, config, arena_printf(arena, "seed=%" PRId64, seed), error) : NULL;
}

/* The combination's checked config as text, with that seed and no `sweep` section. NULL after an error. */
static const char *resolved_config(struct arena *arena, struct preparation *preparation,
                                   const struct combination *combination, int64_t seed,
                                   struct settings *settings, struct error *error) {
    const sspfw_value *config = config_assign(arena, combination->config, "sweep=null", error);
    if (config && settings_read(settings, arena, config, &preparation->plugins,
                                path_stem(arena, preparation->request->config_path),
                                preparation->request->environment.cores, error)) {
        config = with_seed(arena, settings->config, seed, error);
        if (config)
            return config_as_text(arena, config);
    }
    add_combination_label(error, combination);
    return NULL;
}

static void add_input(struct arena *arena, struct preparation *preparation, const char *path) {
    char real[PATH_MAX];
    if (!realpath(path, real))
        return;
    for (uint64_t i = 0; i < preparation->input_count; i++)
        if (strcmp(preparation->inputs[i], real) == 0)
            return;
    preparation->inputs = arena_grow(arena, preparation->inputs, &preparation->input_capacity,
                                     preparation->input_count + 1, sizeof *preparation->inputs);
    preparation->inputs[preparation->input_count++] = arena_strdup(arena, real);
}

/* Every path in a checked config is absolute. */
static void add_inputs(struct arena *arena, struct preparation *preparation, const sspfw_value *value) {
    if (value->text && value->text[0] == '/')
        add_input(arena, preparation, value->text);
    for (uint64_t i = 0; i < value->count; i++)
        add_inputs(arena, preparation, value->items[i]);
}

static bool prepare_combination(struct arena *arena, struct preparation *preparation,
                                struct combination *combination, struct error *error) {
    struct arena scratch = {0};
    struct settings settings;
    const char *text = resolved_config(&scratch, preparation, combination, 0, &settings, error);
    if (text) {
        const sspfw_value *servers = setting(&settings, "servers");
        const sspfw_value *first = config_find(servers ? servers->items[0] : settings.config, "policy");
        const char *policy = name_for_file(&scratch, path_stem(&scratch, first->text));
        combination->folder =
            arena_printf(arena, "%s-%012" PRIx64, policy, hash_bytes(text, strlen(text), 0) >> 16);
        preparation->all_simulated =
            preparation->all_simulated && setting(&settings, "executor")->integer == EXECUTOR_SIM;
        add_inputs(arena, preparation, settings.config);
        if (!preparation->plan->name)
            preparation->plan->name = arena_strdup(arena, settings.name);
    }
    arena_free(&scratch);
    return text != NULL;
}

static bool check_distinct(const struct sweep_plan *plan, const struct combination *combination,
                           struct error *error) {
    const sspfw_value *section = config_find(plan->config, "sweep");
    for (const struct combination *earlier = plan->combinations; earlier < combination; earlier++) {
        if (strcmp(earlier->folder, combination->folder) == 0)
            return refuse_at(error, section,
                             "the combinations `%.300s` and `%.300s` come to the same config; drop one",
                             earlier->label, combination->label);
        if (strcmp(earlier->label, combination->label) == 0)
            return refuse_at(error, section,
                             "two combinations are called `%.300s`; give each case its own `name`",
                             combination->label);
    }
    return true;
}

bool prepare_settings(struct arena *arena, struct preparation *preparation, struct error *error) {
    preparation->all_simulated = true;
    add_input(arena, preparation, preparation->request->config_path);
    for (size_t i = 0; i < preparation->plan->count; i++) {
        struct combination *combination = &preparation->plan->combinations[i];
        if (!prepare_combination(arena, preparation, combination, error) ||
            !check_distinct(preparation->plan, combination, error))
            return false;
    }
    return true;
}

static bool check_target(const struct sweep_plan *plan, const struct job *job, struct error *error) {
    const sspfw_value *section = config_find(plan->config, "sweep.target");
    struct criterion criterion;
    /* A loss needs no check: with no test rows, it means the training loss. */
    if (plan->target_kind == TARGET_NONE || plan->target_kind == TARGET_LOSS)
        return true;
    if (!criterion_of_target(&criterion, job, &plan->target, section, error))
        return false;
    char column[sizeof "test_" + CONFIG_MAX_NAME];
    snprintf(column, sizeof column, "test_%s", criterion.name);
    return criterion.score == NONE || job_metric(job, column) == NONE ||
           refuse_at(
               error, section,
               "the workers' metric `%s` takes the column of this score; rename it, or aim at that `metric`",
               column);
}

bool prepare_job(const struct preparation *preparation, const struct combination *combination,
                 struct error *error) {
    struct arena scratch = {0};
    struct job job = {0};
    const sspfw_value *config = with_seed(&scratch, combination->config, preparation->plan->seeds[0], error);
    const bool ok = config &&
                    job_create(&job, config, path_stem(&scratch, preparation->request->config_path),
                               &preparation->request->environment, error) &&
                    job_dry_run(&job, error) && check_target(preparation->plan, &job, error);
    job_destroy(&job);
    arena_free(&scratch);
    return ok || add_combination_label(error, combination);
}

bool prepare_config(struct preparation *preparation, size_t run, const char *path, struct error *error) {
    const struct sweep_plan *plan = preparation->plan;
    struct arena scratch = {0};
    struct settings settings;
    const char *text = resolved_config(&scratch, preparation, &plan->combinations[run / plan->seed_count],
                                       plan->seeds[run % plan->seed_count], &settings, error);
    const bool written = text && file_write_text(path, text, error);
    arena_free(&scratch);
    return written;
}
