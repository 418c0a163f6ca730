/* Comparing two configs, key by key. */
#include "core/engine/checkpoint/config_changes.h"

#include <fnmatch.h>
#include <string.h>

#include "core/base/files.h"

/* Shell patterns. These keys change no result, or name a file whose contents have a fingerprint. */
static const char *const local_keys[] = {"name",
                                         "sweep",
                                         "executor",
                                         "checkpoint",
                                         "output.trace_limit",
                                         "train.delay",
                                         "train.partition.path",
                                         "train.init",
                                         "train.init_skip",
                                         "servers.*.rank",
                                         "servers.*.init",
                                         "servers.*.init_skip",
                                         NULL};

/* These may change at a resume too, since the event log records their change for a replay. */
static const char *const extent_keys[] = {"workers",
                                          "roles.*.count",
                                          "train.epochs",
                                          "train.steps",
                                          "train.seconds",
                                          "train.steps_per_worker",
                                          "train.rounds",
                                          "schedule.steps",
                                          "servers.*.schedule.steps",
                                          NULL};

/* Keys that release 0.1.0 lacks, and that change results once set: a pattern of their section, and a name. */
static const char *const keys_added[][2] = {
    {"train", "freeze"},     {"train", "groups"},     {"train", "class_weights"},    {"schedule", "unit"},
    {"servers.*", "freeze"}, {"servers.*", "groups"}, {"servers.*.schedule", "unit"}};

struct comparison {
    struct arena arena;
    const sspfw_option *dataset_options; /* paths among them may change; NULL if none may */
    bool of_processes;                   /* the configs are a server's and a process's, in one attempt */
    struct error *error;
};

static size_t count_dots(const char *key) {
    size_t dots = 0;
    for (; *key; key++)
        dots += *key == '.';
    return dots;
}

/* Dots are counted because `*` would also match several keys, such as `NAME.worker` in
 * `roles.NAME.worker.count`. */
static bool matches(const char *pattern, const char *key) {
    return fnmatch(pattern, key, 0) == 0 && count_dots(pattern) == count_dots(key);
}

static bool matches_any(const char *const *patterns, const char *key) {
    while (*patterns && !matches(*patterns, key))
        patterns++;
    return *patterns != NULL;
}

static bool is_harmless(const struct comparison *comparison, const char *key) {
    if (matches_any(local_keys, key) || (!comparison->of_processes && matches_any(extent_keys, key)))
        return true;
    for (const sspfw_option *option = comparison->dataset_options; option && option->name; option++)
        if (option->type == SSPFW_PATH && fnmatch("dataset.*", key, 0) == 0 &&
            strcmp(key + strlen("dataset."), option->name) == 0)
            return true;
    return false;
}

static bool is_equal(struct arena *arena, const sspfw_value *then, const sspfw_value *now) {
    return then && now && strcmp(config_inline(arena, then), config_inline(arena, now)) == 0;
}

/* As is_equal, but the keys of a section may be in any order. */
static bool has_same_contents(struct arena *arena, const sspfw_value *then, const sspfw_value *now) {
    if (then->type != now->type || then->count != now->count || then->count == 0)
        return is_equal(arena, then, now);
    for (uint64_t i = 0; i < then->count; i++) {
        uint64_t place = then->type == SSPFW_VALUE_LIST ? i : 0;
        while (then->type == SSPFW_VALUE_SECTION && place < now->count &&
               strcmp(now->items[place]->name, then->items[i]->name) != 0)
            place++;
        if (place == now->count || !has_same_contents(arena, then->items[i], now->items[place]))
            return false;
    }
    return true;
}

/* A plugin's file may move, as when a project is copied to another machine. */
static bool is_moved_plugin(struct arena *arena, const char *key, const sspfw_value *then,
                            const sspfw_value *now) {
    return fnmatch("*.plugin", key, 0) == 0 && then->text && now->text &&
           (strchr(then->text, '/') || strchr(now->text, '/')) &&
           strcmp(path_stem(arena, then->text), path_stem(arena, now->text)) == 0;
}

static bool may_change(const sspfw_value *then, const sspfw_value *now) {
    const char *old_name = then->text ? strrchr(then->text, '/') : NULL,
               *new_name = now->text ? strrchr(now->text, '/') : NULL;
    return config_has_flag(now, SSPFW_MAY_CHANGE) || (config_has_flag(now, SSPFW_MAY_BE_PATH) && old_name &&
                                                      new_name && strcmp(old_name, new_name) == 0);
}

/* Release 0.1.0 stored this default, which now depends on `encode`. The data's fingerprint shows any change.
 */
static bool is_former_default(const char *key, const sspfw_value *then, const sspfw_value *now) {
    return strcmp(key, "dataset.max_categories") == 0 && then->integer == 1000 &&
           now->type == SSPFW_VALUE_NULL;
}

/* A cache may move, but with one the rows come in another order than without. */
static bool toggles_cache(const char *key, const sspfw_value *then, const sspfw_value *now) {
    return strcmp(key, "dataset.cache") == 0 && then->type != now->type;
}

static bool refuse_difference(struct comparison *comparison, const char *key, const sspfw_value *then,
                              const sspfw_value *now) {
    const char *old_text = config_inline(&comparison->arena, then),
               *new_text = config_inline(&comparison->arena, now);
    if (comparison->of_processes)
        return refuse(comparison->error, "`%s` is %.300s in the process's config, and %.300s in the server's",
                      key, old_text, new_text);
    return refuse_at(comparison->error, now,
                     "cannot resume: `%s` is %.300s, and the checkpoint was made with %.300s. Change it "
                     "back, or start a new run from this one's weights with `train.init`",
                     key, new_text, old_text);
}

/* Goes by the keys of `then`, since a later release may have more options. */
static bool compare(struct comparison *comparison, const char *key, const sspfw_value *then,
                    const sspfw_value *now) {
    struct arena *arena = &comparison->arena;
    if (!now || (is_harmless(comparison, key) && !toggles_cache(key, then, now)) ||
        is_moved_plugin(arena, key, then, now) || may_change(then, now) || is_former_default(key, then, now))
        return true;
    if (config_is_free_form(now))
        return has_same_contents(arena, then, now) || refuse_difference(comparison, key, then, now);
    const bool is_list = then->type == SSPFW_VALUE_LIST;
    if (then->type != now->type || !(is_list ? then->count == now->count : then->type == SSPFW_VALUE_SECTION))
        return is_equal(arena, then, now) || refuse_difference(comparison, key, then, now);
    for (size_t i = 0; !is_list && i < sizeof keys_added / sizeof *keys_added; i++) {
        const char *name = keys_added[i][1];
        if (matches(keys_added[i][0], key) && !config_find(then, name) && section_value(now, name))
            return refuse_at(comparison->error, section_value(now, name),
                             "cannot resume: `%s.%s` is set, and the checkpoint was made without it", key,
                             name);
    }
    for (uint64_t i = 0; i < then->count; i++) {
        const char *name = is_list ? arena_printf(arena, "%u", (unsigned)i) : then->items[i]->name;
        if (!compare(comparison, arena_printf(arena, "%s%s%s", key, *key ? "." : "", name), then->items[i],
                     is_list ? now->items[i] : config_find(now, name)))
            return false;
    }
    return true;
}

static bool compare_with_job(const sspfw_value *then, const struct job *job, bool of_processes,
                             struct error *error) {
    struct comparison comparison = {.dataset_options =
                                        job->has_dataset ? job->dataset.instance.plugin->options : NULL,
                                    .of_processes = of_processes,
                                    .error = error};
    const bool same = compare(&comparison, "", then, job->settings.config);
    arena_free(&comparison.arena);
    return same;
}

bool refuse_config_changes(const sspfw_value *then, const struct job *job, struct error *error) {
    return compare_with_job(then, job, false, error);
}

bool refuse_other_config(const sspfw_value *theirs, const struct job *job, struct error *error) {
    return compare_with_job(theirs, job, true, error);
}

/* sspfw writes every key, so a config without `checkpoint.enabled` is a user's own. */
bool is_same_run(const sspfw_value *stored, const struct job *job) {
    struct comparison comparison = {.error = &(struct error){0}};
    const bool same =
        config_find(stored, "checkpoint.enabled") && compare(&comparison, "", stored, job->settings.config);
    arena_free(&comparison.arena);
    return same;
}

bool config_key_changed(const sspfw_value *then, const sspfw_value *now, const char *key) {
    struct arena scratch = {0};
    then = section_value(then, key);
    now = section_value(now, key);
    const bool changed = (then || now) && !is_equal(&scratch, then, now);
    arena_free(&scratch);
    return changed;
}
