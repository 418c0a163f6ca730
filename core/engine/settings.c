/* Checking a config, with the defaults that no table can hold, and reading its keys. */
#include "core/engine/settings.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const sspfw_value *section_value(const sspfw_value *section, const char *key) {
    const sspfw_value *value = config_find(section, key);
    return value && value->type != SSPFW_VALUE_NULL ? value : NULL;
}

double section_number(const sspfw_value *section, const char *key, double otherwise) {
    const sspfw_value *value = section_value(section, key);
    return value ? value->number : otherwise;
}

const sspfw_value *setting(const struct settings *set, const char *key) {
    return section_value(set->config, key);
}

double setting_or(const struct settings *set, const char *key, double otherwise) {
    return section_number(set->config, key, otherwise);
}

static uint64_t limit(const struct settings *set, const char *key) {
    const sspfw_value *value = setting(set, key);
    return value ? (uint64_t)value->integer : NO_LIMIT;
}

static sspfw_option *row_named(sspfw_option *table, const char *name) {
    while (strcmp(table->name, name) != 0)
        table++;
    return table;
}

/* A JSON string is YAML too. */
static const char *quoted(struct arena *arena, const char *text) {
    json_t *string = json_string(text);
    char *json = json_dumps(string, JSON_ENCODE_ANY);
    const char *result = arena_strdup(arena, json ? json : "run");
    free(json);
    json_decref(string);
    return result;
}

static sspfw_option *copy_table(struct arena *arena, const sspfw_option *table) {
    size_t rows = 0;
    while (table[rows].name)
        rows++;
    return memcpy(arena_alloc(arena, rows + 1, sizeof *table), table, rows * sizeof *table);
}

/* Which keys are needed, and which have no default, depends on whether there are `servers` and `roles`. */
static bool fit_table(sspfw_option *table, const sspfw_value *unchecked, struct error *error) {
    static const char *const of_a_server[] = {"model", "policy", "optimizer", "schedule", "train.init"};
    const bool named = section_value(unchecked, "servers"), has_roles = section_value(unchecked, "roles");
    for (size_t i = 0; named && i < sizeof of_a_server / sizeof *of_a_server; i++) {
        const char *key = of_a_server[i], *dot = strchr(key, '.');
        if (section_value(unchecked, key))
            return refuse_at(error, section_value(unchecked, key),
                             "with `servers`, each server has its own `%s`; move this under one",
                             dot ? dot + 1 : key);
        if (!dot)
            row_named(table, key)->fallback = NULL;
    }
    row_named(table, "model")->flags = named ? 0 : SSPFW_REQUIRED;
    row_named(table, "dataset")->flags = has_roles ? 0 : SSPFW_REQUIRED;
    if (has_roles)
        row_named(table, "workers")->fallback = NULL;
    return !has_roles || !section_value(unchecked, "workers") ||
           refuse_at(error, section_value(unchecked, "workers"),
                     "with `roles`, each role has its own `count` in place of `workers`");
}

/* `section` is a server's, from a first pass. */
static bool ask_policy(sspfw_option *table, const sspfw_value *section, struct loader *plugins,
                       struct error *error) {
    const struct plugin *policy =
        loader_open(plugins, SSPFW_KIND_POLICY, config_find(section, "policy")->text, error);
    sspfw_option *optimizer = row_named(table, "optimizer");
    optimizer->type = SSPFW_PLUGIN;
    if (policy && policy->as.policy.optimizer)
        optimizer->fallback = policy->as.policy.optimizer;
    return policy != NULL;
}

/* A policy may bring its optimizer's default. So a first pass leaves optimizers out, and then each server
 * gets a table of its own. */
static const sspfw_value *check(struct arena *arena, const sspfw_value *unchecked, struct loader *plugins,
                                const char *name, uint32_t workers, struct error *error) {
    sspfw_option *table = copy_table(arena, settings_table), *servers = row_named(table, "servers");
    sspfw_option *of_each = copy_table(arena, servers->fields);
    servers->fields = of_each;
    row_named(table, "name")->fallback = quoted(arena, name);
    row_named(table, "workers")->fallback = arena_printf(arena, "%u", workers);
    row_named(table, "optimizer")->type = row_named(of_each, "optimizer")->type = SSPFW_ANY;
    const struct plugin_finder finder = loader_finder(plugins);
    const sspfw_value *first =
        fit_table(table, unchecked, error) ? config_check(arena, unchecked, table, &finder, error) : NULL;
    const sspfw_value *named = section_value(first, "servers");
    if (!first || (!named && !ask_policy(table, first, plugins, error)))
        return NULL;
    sspfw_option *rows = arena_alloc(arena, named ? named->count + 1 : 1, sizeof *rows);
    for (uint64_t i = 0; named && i < named->count; i++) {
        sspfw_option *own = copy_table(arena, of_each);
        rows[i] = (sspfw_option){.name = named->items[i]->name, .type = SSPFW_SECTION, .fields = own};
        if (!ask_policy(own, named->items[i], plugins, error))
            return NULL;
    }
    servers->flags = 0;
    servers->fields = rows;
    return config_check(arena, unchecked, table, &finder, error);
}

static bool count_workers(struct settings *set, struct error *error) {
    const sspfw_value *roles = setting(set, "roles");
    set->workers = set->trainers = (uint32_t)setting_or(set, "workers", 0);
    for (uint64_t i = 0; roles && i < roles->count; i++) {
        const sspfw_value *role = roles->items[i], *count = section_value(role, "count");
        const bool built_in = !section_value(role, "worker");
        if (built_in && set->trainers > 0)
            return refuse_at(error, role,
                             "role `%s` needs a `worker`: only one role can have the built-in one",
                             role->name);
        if (built_in && !setting(set, "dataset"))
            return refuse_at(error, role, "role `%s` needs a `worker` plugin, or the config a `dataset`",
                             role->name);
        if (!built_in && section_value(role, "server"))
            return refuse_at(error, section_value(role, "server"),
                             "`server` is for the built-in worker; a plugin opens its own by name");
        set->trainers += built_in ? (uint32_t)count->integer : 0;
        set->workers += (uint32_t)count->integer;
        if (set->workers > MAX_WORKERS)
            return refuse_at(error, count, "the roles have more workers than the limit of %d", MAX_WORKERS);
    }
    return true;
}

static bool check_budget(const struct settings *set, struct error *error) {
    static const char *const for_trainers[] = {"train.epochs", "train.tolerance", "train.early_stopping"};
    for (size_t i = 0; set->trainers == 0 && i < sizeof for_trainers / sizeof *for_trainers; i++)
        if (setting(set, for_trainers[i]))
            return refuse_at(error, setting(set, for_trainers[i]),
                             "`%s` is for the built-in worker, and every role here has a plugin",
                             for_trainers[i]);
    return set->epochs != NO_LIMIT || set->steps_per_worker != NO_LIMIT || set->steps != NO_LIMIT ||
           !isinf(set->seconds) ||
           refuse_at(error, setting(set, "train"),
                     "`train` needs a budget: one of %s`steps_per_worker`, `steps` and `seconds`",
                     set->trainers > 0 ? "`epochs`, " : "");
}

static bool check_lists(const struct settings *set, struct error *error) {
    static const char *const lists[] = {"train.delay.slowdown", "executor.slowdown", "servers", "roles"};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        const sspfw_value *list = setting(set, lists[i]);
        if (list && list->count == 0)
            return refuse_at(error, list, "`%s` needs at least one entry", lists[i]);
    }
    return true;
}

bool settings_read(struct settings *set, struct arena *arena, const sspfw_value *unchecked,
                   struct loader *plugins, const char *name, uint32_t workers, struct error *error) {
    *set = (struct settings){.config = check(arena, unchecked, plugins, name, workers, error)};
    if (!set->config)
        return false;
    set->name = setting(set, "name")->text;
    set->seed = (uint64_t)setting(set, "seed")->integer;
    set->batch_size = limit(set, "train.batch_size");
    set->epochs = limit(set, "train.epochs");
    set->steps_per_worker = limit(set, "train.steps_per_worker");
    set->steps = limit(set, "train.steps");
    set->seconds = setting_or(set, "train.seconds", INFINITY);
    set->tolerance = setting_or(set, "train.tolerance", -INFINITY);
    set->clip_norm = setting_or(set, "train.clip_norm", 0);
    set->shuffle = setting(set, "train.shuffle")->integer;
    set->drop_last = setting(set, "train.drop_last")->integer;
    set->compression = (enum compression_type)setting(set, "compression")->integer;
    set->shards = (uint32_t)setting_or(set, "executor.shards", 1);
    return check_lists(set, error) && count_workers(set, error) && check_budget(set, error);
}
