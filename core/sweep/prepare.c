/* Checks a sweep's combinations with the engine, and writes each run's config. */
#include "core/sweep/prepare.h"

#include "core/base/files.h"
#include "core/base/hash.h"
#include "core/engine/job/criterion.h"
#include "core/engine/setup/setup.h"
#include "core/report/rows.h"
#include "core/sweep/folder.h"

#include <dirent.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const sspfw_value *with_seed(struct arena *arena, const sspfw_value *config, int64_t seed,
                                    struct error *error) {
    return config ? config_assign(arena, config, arena_printf(arena, "seed=%" PRId64, seed), error) : NULL;
}

/* The checked config as text, with that seed and no `sweep` section. NULL after an error. */
static const char *resolve(struct arena *arena, struct preparation *preparation, const sspfw_value *unchecked,
                           int64_t seed, struct settings *settings, struct error *error) {
    const sspfw_value *config = config_assign(arena, unchecked, "sweep=null", error);
    if (!config || !settings_read(settings, arena, config, &preparation->plugins,
                                  path_stem(arena, preparation->request->config_path),
                                  preparation->request->environment.cores, error))
        return NULL;
    config = with_seed(arena, settings->config, seed, error);
    return config ? config_as_text(arena, config) : NULL;
}

static const char *resolved_config(struct arena *arena, struct preparation *preparation,
                                   const struct combination *combination, int64_t seed,
                                   struct settings *settings, struct error *error) {
    const char *text = resolve(arena, preparation, combination->config, seed, settings, error);
    if (!text)
        add_combination_label(error, combination);
    return text;
}

/* POLICY-HASH. `text` is the resolved config with seed 0. */
static const char *folder_name(struct arena *arena, const struct settings *settings, const char *text) {
    const sspfw_value *servers = setting(settings, "servers");
    const sspfw_value *first = config_find(servers ? servers->items[0] : settings->config, "policy");
    return arena_printf(arena, "%s-%012" PRIx64, name_for_file(arena, path_stem(arena, first->text)),
                        hash_bytes(text, strlen(text), 0) >> 16);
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
        combination->folder = folder_name(arena, &settings, text);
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

static struct combination *combination_in(const struct sweep_plan *plan, const char *name) {
    for (size_t i = 0; i < plan->count; i++)
        if (strcmp(plan->combinations[i].folder, name) == 0)
            return &plan->combinations[i];
    return NULL;
}

/* The name that this release gives the folder of the runs in `path`, going by the config of one of them. NULL
 * if there is none that is still valid. */
static const char *present_name(struct arena *arena, struct preparation *preparation, const char *path) {
    DIR *listing = opendir(path);
    if (!listing)
        return NULL;
    const char *name = NULL;
    for (const struct dirent *entry = readdir(listing); entry && !name; entry = readdir(listing)) {
        if (fnmatch("seed-*.yaml", entry->d_name, 0) != 0)
            continue;
        struct error ignored = {0};
        struct settings settings;
        const char *stored =
            read_regular_file(arena, arena_printf(arena, "%s/%s", path, entry->d_name), NULL, &ignored);
        const sspfw_value *config = stored ? config_parse(arena, stored, entry->d_name, &ignored) : NULL;
        const char *text = config ? resolve(arena, preparation, config, 0, &settings, &ignored) : NULL;
        name = text ? folder_name(arena, &settings, text) : NULL;
    }
    closedir(listing);
    return name;
}

void prepare_earlier_folders(struct arena *arena, struct preparation *preparation, const char *folder) {
    const char *runs = arena_printf(arena, "%s/runs", folder);
    struct dirent **entries = NULL;
    const int count = scandir(runs, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        struct arena scratch = {0};
        const char *stored = entries[i]->d_name;
        const bool unclaimed = strcmp(stored, name_for_file(&scratch, stored)) == 0 &&
                               !combination_in(preparation->plan, stored);
        const char *name =
            unclaimed ? present_name(&scratch, preparation, arena_printf(&scratch, "%s/%s", runs, stored))
                      : NULL;
        struct combination *combination = name ? combination_in(preparation->plan, name) : NULL;
        if (combination && !path_exists(arena_printf(&scratch, "%s/%s", runs, name)))
            combination->folder = arena_strdup(arena, stored);
        arena_free(&scratch);
        free(entries[i]);
    }
    free(entries);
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
