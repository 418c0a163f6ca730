/* Where a sweep meets the engine. */
#include "core/sweep/prepare.h"

#include "core/base/files.h"
#include "core/base/hash.h"
#include "core/base/spelling.h"
#include "core/engine/job.h"
#include "core/sweep/folder.h"

#include <inttypes.h>
#include <string.h>

static const sspfw_value *with_seed(struct arena *arena, const sspfw_value *config, int64_t seed,
                                    struct error *error) {
    return config ? config_assign(arena, config, arena_printf(arena, "seed=%" PRId64, seed), error) : NULL;
}

/* The combination's checked config as text, with that seed and no `sweep` section. NULL after an error. */
static const char *render(struct arena *arena, struct preparation *work, const struct combination *which,
                          int64_t seed, struct settings *set, struct error *error) {
    const sspfw_value *config = config_assign(arena, which->config, "sweep=null", error);
    if (config && settings_read(set, arena, config, &work->plugins, work->name, work->shared->cores, error)) {
        config = with_seed(arena, set->config, seed, error);
        if (config)
            return config_as_text(arena, config);
    }
    blame_combination(error, which);
    return NULL;
}

static bool name_folder(struct arena *arena, struct preparation *work, struct combination *which,
                        struct error *error) {
    struct arena scratch = {0};
    struct settings set;
    const char *text = render(&scratch, work, which, 0, &set, error);
    if (text) {
        const sspfw_value *servers = setting(&set, "servers");
        const sspfw_value *first = config_find(servers ? servers->items[0] : set.config, "policy");
        const char *policy = name_for_file(&scratch, path_stem(&scratch, first->text));
        which->folder =
            arena_printf(arena, "%s-%012" PRIx64, policy, hash_bytes(text, strlen(text), 0) >> 16);
        work->all_simulated = work->all_simulated && setting(&set, "executor")->integer == EXECUTOR_SIM;
        if (!work->plan->name)
            work->plan->name = arena_strdup(arena, set.name);
    }
    arena_free(&scratch);
    return text != NULL;
}

static bool check_distinct(const struct sweep_plan *plan, const struct combination *which,
                           struct error *error) {
    const sspfw_value *section = config_find(plan->config, "sweep");
    for (const struct combination *earlier = plan->combinations; earlier < which; earlier++) {
        if (strcmp(earlier->folder, which->folder) == 0)
            return refuse_at(error, section,
                             "the combinations `%.300s` and `%.300s` come to the same config; drop one",
                             earlier->label, which->label);
        if (strcmp(earlier->label, which->label) == 0)
            return refuse_at(error, section,
                             "two combinations are called `%.300s`; give each case its own `name`",
                             which->label);
    }
    return true;
}

bool prepare_settings(struct arena *arena, struct preparation *work, struct error *error) {
    work->all_simulated = true;
    for (size_t i = 0; i < work->plan->count; i++) {
        struct combination *which = &work->plan->combinations[i];
        if (!name_folder(arena, work, which, error) || !check_distinct(work->plan, which, error))
            return false;
    }
    return true;
}

static bool check_metric(const char *name, const struct job *made, const sspfw_value *target,
                         struct error *error) {
    if (job_metric(made, name) != NONE)
        return true;
    struct spelling search = {.word = name};
    for (uint32_t i = 0; i < made->metric_count; i++)
        spelling_offer(&search, made->metrics[i].name);
    if (!search.nearest)
        return refuse_at(error, target, "no worker has a metric `%s`, or any other; aim at a `loss`", name);
    return refuse_at(error, target, "no worker has a metric `%s`; did you mean `%s`?", name, search.nearest);
}

static bool check_target(const struct sweep_plan *plan, const struct job *made, struct error *error) {
    const sspfw_value *target = config_find(plan->config, "sweep.target");
    if (plan->goal == TARGET_METRIC)
        return check_metric(plan->metric, made, target, error);
    if (plan->goal != TARGET_ACCURACY)
        return true;
    if (!made->main->on_data)
        return refuse_at(
            error, target,
            "accuracy is measured on test rows, and no server is scored on any; aim at a `metric`");
    if (made->data.form.task != SSPFW_CLASSIFICATION)
        return refuse_at(error, target, "the task is regression, which has no accuracy; aim at a `loss`");
    return made->data.setup.test_rows > 0 ||
           refuse_at(error, target, "accuracy is measured on test rows, and the dataset has none");
}

bool prepare_job(const struct preparation *work, const struct combination *which, struct error *error) {
    struct arena scratch = {0};
    struct job made = {0};
    const sspfw_value *config = with_seed(&scratch, which->config, work->plan->seeds[0], error);
    const bool sound = config && job_create(&made, config, work->name, work->shared, error) &&
                       job_rehearse(&made, error) && check_target(work->plan, &made, error);
    job_destroy(&made);
    arena_free(&scratch);
    return sound || blame_combination(error, which);
}

bool prepare_config(struct preparation *work, size_t run, const char *path, struct error *error) {
    const struct sweep_plan *plan = work->plan;
    struct arena scratch = {0};
    struct settings set;
    const char *text = render(&scratch, work, &plan->combinations[run / plan->seed_count],
                              plan->seeds[run % plan->seed_count], &set, error);
    const bool written = text && file_write_text(path, text, error);
    arena_free(&scratch);
    return written;
}
