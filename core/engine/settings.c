/* Checking a config, with the defaults that no table can hold, and reading its keys. */
#include "core/engine/settings.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const sspfw_value *setting(const settings *set, const char *key) {
    const sspfw_value *value = config_find(set->config, key);
    return value && value->type != SSPFW_VALUE_NULL ? value : NULL;
}

double setting_or(const settings *set, const char *key, double otherwise) {
    const sspfw_value *value = setting(set, key);
    return value ? value->number : otherwise;
}

static uint64_t limit(const settings *set, const char *key) {
    const sspfw_value *value = setting(set, key);
    return value ? (uint64_t)value->integer : NO_LIMIT;
}

static sspfw_option *row_named(sspfw_option *table, const char *name) {
    while (strcmp(table->name, name) != 0)
        table++;
    return table;
}

/* A JSON string is YAML too. */
static const char *quoted(arena *memory, const char *text) {
    json_t *string = json_string(text);
    char *json = json_dumps(string, JSON_ENCODE_ANY);
    const char *result = arena_copy(memory, json ? json : "run");
    free(json);
    json_decref(string);
    return result;
}

static const sspfw_value *check(arena *memory, const sspfw_value *unchecked, loader *plugins,
                                const char *name, uint32_t workers, failure *error) {
    size_t rows = 0;
    while (settings_table[rows].name)
        rows++;
    sspfw_option *table =
        memcpy(arena_take(memory, rows + 1, sizeof *table), settings_table, rows * sizeof *table);
    row_named(table, "name")->fallback = quoted(memory, name);
    row_named(table, "workers")->fallback = arena_format(memory, "%u", workers);

    /* The policy may bring the optimizer's default, so a first pass leaves the optimizer out. */
    const plugin_finder finder = loader_finder(plugins);
    sspfw_option *optimizer = row_named(table, "optimizer");
    optimizer->type = SSPFW_ANY;
    const sspfw_value *first = config_check(memory, unchecked, table, &finder, error);
    const plugin *policy =
        first ? loader_open(plugins, SSPFW_KIND_POLICY, config_find(first, "policy")->text, error) : NULL;
    if (!policy)
        return NULL;
    optimizer->type = SSPFW_PLUGIN;
    if (policy->as.policy.optimizer)
        optimizer->fallback = policy->as.policy.optimizer;
    return config_check(memory, unchecked, table, &finder, error);
}

static bool check_lists(const settings *set, failure *error) {
    static const char *const lists[] = {"train.delay.slowdown", "executor.slowdown", "schedule.points"};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        const sspfw_value *list = setting(set, lists[i]);
        if (list && list->count == 0)
            return refuse_at(error, list, "`%s` needs at least one entry", lists[i]);
    }
    return true;
}

bool settings_read(settings *set, arena *memory, const sspfw_value *unchecked, loader *plugins,
                   const char *name, uint32_t workers, failure *error) {
    *set = (settings){.config = check(memory, unchecked, plugins, name, workers, error)};
    if (!set->config)
        return false;
    set->name = setting(set, "name")->text;
    set->seed = (uint64_t)setting(set, "seed")->integer;
    set->workers = (uint32_t)setting(set, "workers")->integer;
    set->batch_size = limit(set, "train.batch_size");
    set->epochs = limit(set, "train.epochs");
    set->steps_per_worker = limit(set, "train.steps_per_worker");
    set->steps = limit(set, "train.steps");
    set->seconds = setting_or(set, "train.seconds", INFINITY);
    set->tolerance = setting_or(set, "train.tolerance", -INFINITY);
    set->clip_norm = setting_or(set, "train.clip_norm", 0);
    set->shuffle = setting(set, "train.shuffle")->integer;
    set->drop_last = setting(set, "train.drop_last")->integer;
    set->compression = (compression_type)setting(set, "compression")->integer;
    set->shards = (uint32_t)setting_or(set, "executor.shards", 1);
    set->rate = setting_or(set, "optimizer.lr", 0);
    if (set->epochs == NO_LIMIT && set->steps_per_worker == NO_LIMIT && set->steps == NO_LIMIT &&
        isinf(set->seconds))
        return refuse_at(
            error, setting(set, "train"),
            "`train` needs a budget: one of `epochs`, `steps_per_worker`, `steps` and `seconds`");
    return check_lists(set, error);
}
