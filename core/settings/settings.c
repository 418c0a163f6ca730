/* Checking a config, with the defaults that no table can hold, and reading its keys. */
#include "core/settings/settings.h"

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

const sspfw_value *setting(const struct settings *settings, const char *key) {
    return section_value(settings->config, key);
}

double setting_or(const struct settings *settings, const char *key, double otherwise) {
    return section_number(settings->config, key, otherwise);
}

static uint64_t limit(const struct settings *settings, const char *key) {
    const sspfw_value *value = setting(settings, key);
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
static bool adapt_table(sspfw_option *table, const sspfw_value *unchecked, struct error *error) {
    static const char *const of_a_server[] = {
        "model",       "policy",          "optimizer",         "schedule",
        "train.init",  "train.init_skip", "train.init_schema", "train.freeze",
        "train.groups"};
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

/* Sets the default of `optimizer` in `table` to that of the policy in `section`, if it has one. */
static bool set_optimizer_default(sspfw_option *table, const sspfw_value *section, struct loader *loader,
                                  struct error *error) {
    const struct plugin *policy =
        loader_open(loader, SSPFW_KIND_POLICY, config_find(section, "policy")->text, error);
    sspfw_option *optimizer = row_named(table, "optimizer");
    optimizer->type = SSPFW_PLUGIN;
    if (policy && policy->as.policy.optimizer)
        optimizer->fallback = policy->as.policy.optimizer;
    return policy != NULL;
}

/* A policy may bring its optimizer's default. So a first pass leaves optimizers out, and then each server
 * gets a table of its own. */
static const sspfw_value *check(struct arena *arena, const sspfw_value *unchecked, struct loader *loader,
                                const char *name, uint32_t workers, struct error *error) {
    sspfw_option *table = copy_table(arena, settings_table), *servers = row_named(table, "servers");
    sspfw_option *of_each = copy_table(arena, servers->fields);
    servers->fields = of_each;
    row_named(table, "name")->fallback = quoted(arena, name);
    row_named(table, "workers")->fallback = arena_printf(arena, "%u", workers);
    row_named(table, "optimizer")->type = row_named(of_each, "optimizer")->type = SSPFW_ANY;
    const struct plugin_finder finder = loader_finder(loader);
    const sspfw_value *first =
        adapt_table(table, unchecked, error) ? config_check(arena, unchecked, table, &finder, error) : NULL;
    const sspfw_value *named = section_value(first, "servers");
    if (!first || (!named && !set_optimizer_default(table, first, loader, error)))
        return NULL;
    sspfw_option *rows = arena_alloc(arena, named ? named->count + 1 : 1, sizeof *rows);
    for (uint64_t i = 0; named && i < named->count; i++) {
        sspfw_option *own = copy_table(arena, of_each);
        rows[i] = (sspfw_option){.name = named->items[i]->name, .type = SSPFW_SECTION, .fields = own};
        if (!set_optimizer_default(own, named->items[i], loader, error))
            return NULL;
    }
    servers->flags = 0;
    servers->fields = rows;
    return config_check(arena, unchecked, table, &finder, error);
}

static bool count_workers(struct settings *settings, struct error *error) {
    const sspfw_value *roles = setting(settings, "roles");
    settings->workers = settings->built_in_workers = (uint32_t)setting_or(settings, "workers", 0);
    for (uint64_t i = 0; roles && i < roles->count; i++) {
        const sspfw_value *role = roles->items[i], *count = section_value(role, "count");
        const bool built_in = !section_value(role, "worker");
        if (built_in && settings->built_in_workers > 0)
            return refuse_at(error, role,
                             "role `%s` needs a `worker`: only one role can have the built-in one",
                             role->name);
        if (built_in && !setting(settings, "dataset"))
            return refuse_at(error, role, "role `%s` needs a `worker` plugin, or the config a `dataset`",
                             role->name);
        if (!built_in && section_value(role, "server"))
            return refuse_at(error, section_value(role, "server"),
                             "`server` is for the built-in worker; a plugin opens its own by name");
        settings->built_in_workers += built_in ? (uint32_t)count->integer : 0;
        settings->workers += (uint32_t)count->integer;
        if (settings->workers > MAX_WORKERS)
            return refuse_at(error, count, "the roles have more workers than the limit of %d", MAX_WORKERS);
    }
    settings->population = settings->workers;
    return true;
}

static bool check_budget(const struct settings *settings, struct error *error) {
    static const char *const for_trainers[] = {"train.epochs", "train.tolerance"};
    for (size_t i = 0; settings->built_in_workers == 0 && i < sizeof for_trainers / sizeof *for_trainers; i++)
        if (setting(settings, for_trainers[i]))
            return refuse_at(error, setting(settings, for_trainers[i]),
                             "`%s` is for the built-in worker, and every role here has a plugin",
                             for_trainers[i]);
    return settings->epochs != NO_LIMIT || settings->steps_per_worker != NO_LIMIT ||
           settings->steps != NO_LIMIT || settings->rounds != NO_LIMIT || !isinf(settings->seconds) ||
           refuse_at(error, setting(settings, "train"),
                     "`train` needs a budget: one of %s`steps_per_worker`, `steps`, `rounds` and `seconds`",
                     settings->built_in_workers > 0 ? "`epochs`, " : "");
}

static bool check_lists(const struct settings *settings, struct error *error) {
    static const char *const lists[] = {"train.delay.slowdown", "executor.slowdown", "servers", "roles"};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        const sspfw_value *list = setting(settings, lists[i]);
        if (list && list->count == 0)
            return refuse_at(error, list, "`%s` needs at least one entry", lists[i]);
    }
    return true;
}

bool settings_read(struct settings *settings, struct arena *arena, const sspfw_value *unchecked,
                   struct loader *loader, const char *name, uint32_t workers, struct error *error) {
    *settings = (struct settings){.config = check(arena, unchecked, loader, name, workers, error)};
    if (!settings->config)
        return false;
    settings->name = setting(settings, "name")->text;
    settings->seed = (uint64_t)setting(settings, "seed")->integer;
    settings->batch_size = limit(settings, "train.batch_size");
    settings->epochs = limit(settings, "train.epochs");
    settings->steps_per_worker = limit(settings, "train.steps_per_worker");
    settings->steps = limit(settings, "train.steps");
    settings->rounds = limit(settings, "train.rounds");
    settings->seconds = setting_or(settings, "train.seconds", INFINITY);
    settings->tolerance = setting_or(settings, "train.tolerance", -INFINITY);
    settings->clip_norm = setting_or(settings, "train.clip_norm", 0);
    settings->shuffle = setting(settings, "train.shuffle")->integer;
    settings->drop_last = setting(settings, "train.drop_last")->integer;
    settings->compression = (enum compression_type)setting(settings, "compression")->integer;
    settings->shards = (uint32_t)setting_or(settings, "executor.shards", 1);
    return check_lists(settings, error) && count_workers(settings, error) && check_budget(settings, error);
}

const sspfw_value *settings_load(struct arena *arena, const char *path, const char *const *assignments,
                                 size_t count, struct error *error) {
    const sspfw_value *config = config_read(arena, path, error);
    for (size_t i = 0; config && i < count; i++)
        config = config_assign(arena, config, assignments[i], error);
    return config;
}
