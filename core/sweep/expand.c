/* Crosses a sweep's cases with its grid, and makes each combination's config and label. */
#include "core/sweep/plan.h"

#include <string.h>

/* The state of crossing one case with the grid. */
struct expansion {
    struct arena *arena;
    const struct sweep_plan *plan;
    const sspfw_value *settings; /* the case's settings; NULL if the sweep has no cases */
    const char *case_label;
    uint64_t *choices; /* for each key of the grid, the index of its current value */
    size_t first;      /* the index of the case's first combination */
};

bool key_is_under(const char *key, const char *section) {
    const size_t length = strlen(section);
    return strncmp(key, section, length) == 0 && key[length] == '.';
}

static const char *join(struct arena *arena, const char *list, const char *item) {
    return *list ? arena_printf(arena, "%s, %s", list, item) : item;
}

/* The name of a section's plugin or type, such as the `ssp` of {plugin: ssp, staleness: 3}, or NULL. */
static const sspfw_value *plugin_or_type(const sspfw_value *value) {
    if (value->type != SSPFW_VALUE_SECTION)
        return NULL;
    const sspfw_value *word = config_find(value, "plugin");
    word = word ? word : config_find(value, "type");
    return word && word->type == SSPFW_VALUE_TEXT ? word : NULL;
}

/* A value as it reads in a label: {plugin: ssp, staleness: 3} becomes `ssp (staleness=3)`. */
static const char *describe_value(struct arena *arena, const sspfw_value *value) {
    const sspfw_value *word = plugin_or_type(value);
    if (!word)
        return value->type == SSPFW_VALUE_TEXT ? value->text : config_inline(arena, value);
    const char *options = "";
    for (uint64_t i = 0; i < value->count; i++)
        if (value->items[i] != word)
            options = join(
                arena, options,
                arena_printf(arena, "%s=%s", value->items[i]->name, describe_value(arena, value->items[i])));
    return *options ? arena_printf(arena, "%s (%s)", word->text, options) : word->text;
}

/* The length of a prefix such as `servers.actor.` that names a server, role or queue, or else 0. */
static size_t prefix_length(const char *key) {
    if (!key_is_under(key, "servers") && !key_is_under(key, "roles") && !key_is_under(key, "queues"))
        return 0;
    const char *end = strchr(strchr(key, '.') + 1, '.');
    return end ? (size_t)(end + 1 - key) : 0;
}

/* Shortens a key to its last part, after the name of its server, role or queue, unless that is ambiguous. */
static const char *short_key(struct arena *arena, const struct sweep_plan *plan, const char *key) {
    const size_t prefix = prefix_length(key);
    const char *dot = strrchr(key, '.'), *full_key = prefix ? strchr(key, '.') + 1 : key;
    if (!dot || (dot[1] >= '0' && dot[1] <= '9') || strcmp(dot, ".type") == 0 || strcmp(dot, ".plugin") == 0)
        return full_key;
    for (size_t i = 0; i < plan->key_count; i++) {
        const char *other = plan->grid->items[i]->name, *other_dot = strrchr(other, '.');
        if (strcmp(other, key) != 0 && strncmp(other, key, prefix) == 0 &&
            strcmp(other_dot ? other_dot + 1 : other, dot + 1) == 0)
            return full_key;
    }
    return arena_printf(arena, "%.*s%s", (int)(key + prefix - full_key), full_key, dot + 1);
}

/* A plugin's name needs no key in a label. Other values are shown as KEY=VALUE. */
static const char *describe_setting(const struct expansion *expansion, const char *key,
                                    const sspfw_value *value) {
    const char *text = describe_value(expansion->arena, value);
    const bool is_named = value->type == SSPFW_VALUE_TEXT || plugin_or_type(value);
    if (is_named && !strchr(key, '.'))
        return text;
    return arena_printf(expansion->arena, "%s=%s", short_key(expansion->arena, expansion->plan, key), text);
}

static const char *describe_case(const struct expansion *expansion) {
    const sspfw_value *name = config_find(expansion->settings, "name");
    if (name && name->text)
        return name->text;
    const char *label = "";
    for (uint64_t i = 0; i < expansion->settings->count; i++) {
        const sspfw_value *setting = expansion->settings->items[i];
        if (setting != name)
            label = join(expansion->arena, label, describe_setting(expansion, setting->name, setting));
    }
    return label;
}

/* The value that the case gives to a key of the grid, which then does not vary, or NULL. */
static const sspfw_value *pinned_value(const struct expansion *expansion, size_t key) {
    for (uint64_t i = 0; expansion->settings && i < expansion->settings->count; i++)
        if (strcmp(expansion->settings->items[i]->name, expansion->plan->grid->items[key]->name) == 0)
            return expansion->settings->items[i];
    return NULL;
}

static uint64_t count_values(const struct expansion *expansion, size_t key) {
    return pinned_value(expansion, key) ? 1 : expansion->plan->grid->items[key]->count;
}

static const sspfw_value *current_value(const struct expansion *expansion, size_t key) {
    const sspfw_value *pinned = pinned_value(expansion, key);
    return pinned ? pinned : expansion->plan->grid->items[key]->items[expansion->choices[key]];
}

/* Applies the case's settings. With `within`, it applies only those under that section, which the grid has
 * just replaced. */
static const sspfw_value *apply_case(const struct expansion *expansion, const sspfw_value *config,
                                     const char *within, struct error *error) {
    for (uint64_t i = 0; config && expansion->settings && i < expansion->settings->count; i++) {
        const sspfw_value *setting = expansion->settings->items[i];
        if (strcmp(setting->name, "name") != 0 && (!within || key_is_under(setting->name, within)))
            config = config_with(expansion->arena, config, setting->name, setting, error);
    }
    return config;
}

bool add_combination_label(struct error *error, const struct combination *combination) {
    const size_t length = strlen(error->message);
    snprintf(error->message + length, sizeof error->message - length, "\n  in the combination `%.300s`",
             combination->label);
    return false;
}

static bool make_combination(const struct expansion *expansion, struct combination *combination,
                             struct error *error) {
    const struct sweep_plan *plan = expansion->plan;
    *combination =
        (struct combination){.label = expansion->case_label ? expansion->case_label : "",
                             .case_label = expansion->case_label,
                             .values = arena_alloc(expansion->arena, plan->key_count, sizeof(const char *)),
                             .config = apply_case(expansion, plan->config, NULL, error)};
    for (size_t key = 0; key < plan->key_count; key++) {
        const char *name = plan->grid->items[key]->name;
        const sspfw_value *value = current_value(expansion, key);
        combination->values[key] = describe_value(expansion->arena, value);
        /* Groups are numbered from the case's first combination, by the values of the keys that are not
         * tuned. */
        combination->group = combination->group * count_values(expansion, key) +
                             (plan->tuned[key] ? 0 : expansion->choices[key]);
        if (count_values(expansion, key) > 1)
            combination->label =
                join(expansion->arena, combination->label, describe_setting(expansion, name, value));
        if (combination->config)
            combination->config =
                apply_case(expansion, config_with(expansion->arena, combination->config, name, value, error),
                           name, error);
    }
    combination->group += expansion->first;
    if (!*combination->label)
        combination->label = "base";
    return combination->config || add_combination_label(error, combination);
}

/* Moves to the next values, varying the last key fastest. Returns false after the last combination. */
static bool advance(const struct expansion *expansion) {
    for (size_t key = expansion->plan->key_count; key-- > 0;) {
        if (++expansion->choices[key] < count_values(expansion, key))
            return true;
        expansion->choices[key] = 0;
    }
    return false;
}

bool plan_expand(struct arena *arena, struct sweep_plan *plan, const sspfw_value *cases,
                 struct error *error) {
    struct expansion expansion = {
        .arena = arena, .plan = plan, .choices = arena_alloc(arena, plan->key_count, sizeof(uint64_t))};
    uint64_t capacity = 0;
    for (uint64_t i = 0; i < (cases ? cases->count : 1); i++) {
        expansion.settings = cases ? cases->items[i] : NULL;
        expansion.case_label = cases ? describe_case(&expansion) : NULL;
        expansion.first = plan->count;
        do {
            plan->combinations =
                arena_grow(arena, plan->combinations, &capacity, plan->count + 1, sizeof(struct combination));
            if (!make_combination(&expansion, &plan->combinations[plan->count++], error))
                return false;
        } while (advance(&expansion));
    }
    return true;
}
