/* Checking sections, lists, variants and plugins against option tables, and filling in defaults. */
#include "core/config/check.h"

#include <ctype.h>
#include <string.h>

/* A section to check. */
struct form {
    const struct node *given;
    const sspfw_option *table;
    const struct node *selector; /* its `type` or `plugin` item, if it has one */
    const struct node *defaults; /* a section whose items come before the table's defaults, or NULL */
};

static const struct node *check_option(const struct checker *check, const struct trail *path,
                                       const sspfw_option *option, const struct node *given,
                                       struct place section_at);

static struct trail step_into(const struct trail *parent, const char *name, uint64_t index) {
    return (struct trail){
        .parent = parent, .name = name, .index = index, .depth = parent ? parent->depth + 1 : 1};
}

static const sspfw_option *find_row(const sspfw_option *table, const char *name) {
    for (; table && table->name; table++)
        if (strcmp(table->name, name) == 0)
            return table;
    return NULL;
}

/* "the config", "`train`" or "policy `ssp`". */
static const char *owner_text(struct arena *arena, const struct trail *path, const struct form *section) {
    if (!path)
        return "the config";
    if (!section->selector)
        return arena_printf(arena, "`%s`", trail_text(arena, path));
    return arena_printf(arena, "%s `%s`", trail_text(arena, path), section->selector->value.text);
}

static const char *hint_for_key(struct arena *arena, const struct node *item, const sspfw_option *table) {
    const char *key = item->value.name;
    if (strstr(key, NO_BREAK_SPACE))
        return "; it has a no-break space, so retype the spaces on this line";
    /* In braces, `lr:0.1` is all one key, and `lr: 0,1` has a second key `1`. */
    if (node_is_null(item) && strpbrk(key, ":="))
        return "; write `key: value`, with a space after the colon";
    if (node_is_null(item) && scalar_resolve(key).type == SSPFW_VALUE_INT)
        return "; a comma ends a value here, so write a decimal point, or put a list in brackets";
    for (const sspfw_option *row = table; row && row->name; row++)
        if (row->type == SSPFW_SECTION && find_row(row->fields, key))
            return arena_printf(arena, "; did you mean `%s` inside `%s`?", key, row->name);
    return suggestion(arena, key, table_names(arena, table), true);
}

static bool has_only_known_keys(const struct checker *check, const struct trail *path,
                                const struct form *section, const struct node *items) {
    struct arena *arena = check->arena;
    for (uint64_t i = 0; items && i < items->value.count; i++) {
        const struct node *item = node_item(items, i);
        const char *key = item->value.name;
        const bool is_word = strcmp(key, WORD_KEY) == 0;
        if (find_row(section->table, key) ||
            (section->selector && (is_word || strcmp(key, section->selector->value.name) == 0)))
            continue;
        if (is_word)
            blame_mismatch(check, path, item, "a section of `key: value` pairs", "");
        else
            place_blame(check->error, item->key_at, "%s has no option `%s`%s",
                        owner_text(arena, path, section), excerpt(arena, key),
                        hint_for_key(arena, item, section->table));
        return false;
    }
    return true;
}

/* Tables come from users' plugins too. Returns what is wrong with a row, or NULL. */
static const char *fault_in_row(const struct checker *check, const struct form *section,
                                const sspfw_option *row) {
    if (row->type < SSPFW_BOOL || row->type > SSPFW_ANY)
        return "has no type, or an unknown one";
    if (row->flags >= 2 * SSPFW_NAMED)
        return "has unknown `flags`";
    if (find_row(row + 1, row->name))
        return "is in it twice";
    if (strcmp(row->name, WORD_KEY) == 0 ||
        (section->selector && strcmp(row->name, section->selector->value.name) == 0))
        return "has a reserved name";
    if (!(row->min <= row->max))
        return "has a `min` above its `max`; for no upper limit, use SSPFW_UNLIMITED";
    if (row->type == SSPFW_CHOICE && (!row->choices || !*row->choices))
        return "has no `choices`";
    if (row->type == SSPFW_VARIANT && (!row->fields || !row->fields->name))
        return "has no `fields`";
    return row->type == SSPFW_PLUGIN && !check->plugins ? "is a plugin, and none can be loaded here" : NULL;
}

static const struct node *check_row(const struct checker *check, const struct trail *path,
                                    const struct form *section, const sspfw_option *row) {
    struct arena *arena = check->arena;
    const struct place at = section->given->at;
    const char *fault = fault_in_row(check, section, row);
    if (fault)
        return place_blame(check->error, at, "the option table of %s is at fault: `%s` %s",
                           owner_text(arena, path, section), row->name, fault);
    const struct node *given = node_get(section->given, row->name);
    if (node_is_null(given) && node_get(section->defaults, row->name))
        given = node_get(section->defaults, row->name);
    if (node_is_null(given) && row->flags & SSPFW_REQUIRED)
        return place_blame(check->error, given ? given->key_at : at, "%s needs `%s`%s%s",
                           owner_text(arena, path, section), row->name, row->help ? ": " : "",
                           row->help ? row->help : "");
    const struct trail inner = step_into(path, row->name, 0);
    const struct node *result = check_option(check, &inner, row, given, at);
    return result ? node_named(arena, result, arena_strdup(arena, row->name), given ? given->key_at : at)
                  : NULL;
}

static struct node *check_form(const struct checker *check, const struct trail *path,
                               const struct form *section) {
    if (section->given->value.type != SSPFW_VALUE_SECTION)
        return blame_mismatch(check, path, section->given, "a section of `key: value` pairs", "");
    if (!has_only_known_keys(check, path, section, section->given) ||
        !has_only_known_keys(check, path, section, section->defaults))
        return NULL;
    struct node *result = node_new(check->arena, SSPFW_VALUE_SECTION, section->given->at);
    uint64_t capacity = 0;
    if (section->selector) {
        node_append(check->arena, result, &capacity, section->selector);
        result->value.text = section->selector->value.text;
    }
    for (const sspfw_option *row = section->table; row && row->name; row++) {
        const struct node *item = check_row(check, path, section, row);
        if (!item)
            return NULL;
        node_append(check->arena, result, &capacity, item);
    }
    return result;
}

static const struct node *read_default(const struct checker *check, const struct trail *path,
                                       const sspfw_option *option, struct place at) {
    at.is_default = true;
    struct error ignored = {0};
    const struct node *value =
        read_fragment(check->arena, option->fallback ? option->fallback : "", at, &ignored);
    if (!value)
        place_blame(check->error, at,
                    "an option table is at fault: the default of `%s` is not valid YAML: `%s`",
                    trail_text(check->arena, path), option->fallback);
    return value;
}

/* The value that names a variant's type or a plugin, or NULL. */
static const struct node *find_selector(const struct node *given, const char *key) {
    const struct node *word = node_is_scalar(given) ? given : node_get(given, key);
    if (node_is_null(word))
        word = node_get(given, WORD_KEY);
    return node_is_null(word) ? NULL : word;
}

/* Fills in all of a form but its table, and returns its selector. */
static struct node *start_selected(const struct checker *check, const struct trail *path,
                                   const sspfw_option *option, const struct node *given,
                                   struct form *section) {
    struct arena *arena = check->arena;
    const char *key = option->type == SSPFW_PLUGIN ? "plugin" : "type";
    section->given = node_is_scalar(given) ? node_new(arena, SSPFW_VALUE_SECTION, given->at) : given;
    if (node_is_null(given) || given->value.type == SSPFW_VALUE_LIST)
        return blame_mismatch(check, path, given, option_expectation(arena, option), "");
    const struct node *word = find_selector(given, key);
    if (!word) {
        const struct node *fallback = read_default(check, path, option, given->at);
        if (!fallback)
            return NULL;
        word = find_selector(fallback, key);
        section->defaults = fallback;
    }
    if (!word)
        return place_blame(check->error, given->at, "`%s` needs `%s`: %s", trail_text(arena, path), key,
                           option_expectation(arena, option));
    if (!node_is_scalar(word) || !*spelling_of(arena, word)) {
        const struct trail inner = step_into(path, key, 0);
        return blame_mismatch(check, &inner, word, option_expectation(arena, option), "");
    }
    struct node *selector = node_new(arena, SSPFW_VALUE_TEXT, word->at);
    selector->value.name = key;
    selector->value.text = spelling_of(arena, word);
    selector->quoted = true;
    section->selector = selector;
    return selector;
}

static const struct node *check_variant(const struct checker *check, const struct trail *path,
                                        const sspfw_option *option, const struct node *given) {
    struct arena *arena = check->arena;
    struct form section = {0};
    struct node *selector = start_selected(check, path, option, given, &section);
    if (!selector)
        return NULL;
    const char *name = selector->value.text;
    const sspfw_option *chosen = find_row(option->fields, name);
    if (!chosen)
        return place_blame(check->error, selector->at, "`%s` has no type `%s`%s", trail_text(arena, path),
                           excerpt(arena, name),
                           suggestion(arena, name, table_names(arena, option->fields), true));
    selector->value.integer = chosen - option->fields;
    section.table = chosen->fields;
    struct node *result = check_form(check, path, &section);
    if (result)
        result->value.integer = selector->value.integer;
    return result;
}

static const struct node *check_plugin(const struct checker *check, const struct trail *path,
                                       const sspfw_option *option, const struct node *given) {
    struct form section = {0};
    struct node *selector = start_selected(check, path, option, given, &section);
    if (selector && strchr(selector->value.text, '/'))
        selector->value.text = absolute_path(check, selector);
    if (!selector || !selector->value.text)
        return NULL;
    struct error reason = {0};
    if (!check->plugins->find(check->plugins->context, option->kind, selector->value.text, &section.table,
                              &reason))
        return place_blame(check->error, selector->at, "%s", reason.message);
    return check_form(check, path, &section);
}

static const struct node *check_single(const struct checker *check, const struct trail *path,
                                       const sspfw_option *option, const struct node *given) {
    switch (option->type) {
    case SSPFW_SECTION:
        return check_form(check, path, &(struct form){.given = given, .table = option->fields});
    case SSPFW_VARIANT:
        return check_variant(check, path, option, given);
    case SSPFW_PLUGIN:
        return check_plugin(check, path, option, given);
    case SSPFW_ANY:
        return given;
    default:
        return convert_scalar(check, path, option, given);
    }
}

/* Whether a list of the shape SSPFW_LIST, with or without SSPFW_PAIR, was written as its only item. */
static bool is_lone(const struct node *given, uint32_t shape) {
    if (given->value.type != SSPFW_VALUE_LIST)
        return true;
    return shape & SSPFW_PAIR && given->value.count > 0 && given->value.items[0]->type != SSPFW_VALUE_LIST;
}

/* `shape` has those of SSPFW_LIST and SSPFW_PAIR that are still to be taken apart, in that order. */
static const struct node *check_shape(const struct checker *check, const struct trail *path,
                                      const sspfw_option *option, const struct node *given, uint32_t shape) {
    if (!shape)
        return check_single(check, path, option, given);
    if (shape == SSPFW_PAIR && (given->value.type != SSPFW_VALUE_LIST || given->value.count != 2))
        return blame_mismatch(check, path, given, "a pair, as in `[a, b]`", "");
    const bool lone = shape & SSPFW_LIST && is_lone(given, shape);
    struct node *result = node_new(check->arena, SSPFW_VALUE_LIST, given->at);
    uint64_t capacity = 0;
    for (uint64_t i = 0; i < (lone ? 1 : given->value.count); i++) {
        const struct trail inner = step_into(path, NULL, i);
        const struct node *item =
            check_shape(check, lone ? path : &inner, option, lone ? given : node_item(given, i),
                        shape & SSPFW_LIST ? shape & SSPFW_PAIR : 0);
        if (!item)
            return NULL;
        node_append(check->arena, result, &capacity,
                    item->value.name ? node_named(check->arena, item, NULL, item->at) : item);
    }
    return result;
}

static const struct node *check_named(const struct checker *check, const struct trail *path,
                                      const sspfw_option *option, const struct node *given) {
    struct arena *arena = check->arena;
    if (given->value.type != SSPFW_VALUE_SECTION || node_get(given, WORD_KEY))
        return blame_mismatch(check, path, given, "a section of `name: value` pairs", "");
    sspfw_option *table = arena_alloc(arena, given->value.count + 1, sizeof *table);
    if (given->value.count > CONFIG_MAX_NAMES)
        return place_blame(check->error, given->at, "`%s` has more entries than the limit of %d",
                           trail_text(arena, path), CONFIG_MAX_NAMES);
    for (uint64_t i = 0; i < given->value.count; i++) {
        const struct node *item = node_item(given, i);
        if (!config_is_name(item->value.name))
            return place_blame(check->error, item->key_at, "`%s` cannot be a name in `%s`: " CONFIG_NAME_RULE,
                               excerpt(arena, item->value.name), trail_text(arena, path));
        table[i] = *option;
        table[i].name = item->value.name;
        table[i].fallback = option->type == SSPFW_SECTION ? "{}" : NULL;
        table[i].flags = (option->flags & ~(uint32_t)(SSPFW_NAMED | SSPFW_REQUIRED)) |
                         (table[i].fallback ? 0 : SSPFW_REQUIRED);
    }
    return check_form(check, path, &(struct form){.given = given, .table = table});
}

bool config_is_name(const char *text) {
    const size_t length = strlen(text);
    return length <= CONFIG_MAX_NAME && isalpha((unsigned char)*text) &&
           strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") == length;
}

/* `given` is NULL if the section lacks the option. */
static const struct node *check_option(const struct checker *check, const struct trail *path,
                                       const sspfw_option *option, const struct node *given,
                                       struct place section_at) {
    if (path->depth > CONFIG_MAX_DEPTH)
        return place_blame(check->error, section_at,
                           "an option table is at fault: `%s` is nested deeper than the limit of %d levels",
                           option->name, CONFIG_MAX_DEPTH);
    if (node_is_null(given))
        given = read_default(check, path, option, given ? given->key_at : section_at);
    if (node_is_null(given))
        return given;
    if (option->flags & SSPFW_NAMED)
        return check_named(check, path, option, given);
    return check_shape(check, path, option, given, option->flags & (SSPFW_LIST | SSPFW_PAIR));
}

const sspfw_value *config_check(struct arena *arena, const sspfw_value *section, const sspfw_option *table,
                                const struct plugin_finder *plugins, struct error *error) {
    const struct checker check = {.arena = arena, .plugins = plugins, .error = error};
    const struct node *given = node_of(section);
    if (given->value.type == SSPFW_VALUE_NULL)
        given = node_new(arena, SSPFW_VALUE_SECTION, given->at);
    const struct node *result = check_form(&check, NULL, &(struct form){.given = given, .table = table});
    return result ? &result->value : NULL;
}
