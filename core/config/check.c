/* Checking sections, lists, variants and plugins against option tables, and filling in defaults. */
#include "core/config/check.h"

#include <ctype.h>
#include <string.h>

/* A section of the config, with the option table that it must fit. */
struct section_spec {
    const struct node *node;
    const sspfw_option *table;
    const struct node *selector; /* its `type` or `plugin` item, if it has one */
    const struct node *defaults; /* a section whose items come before the table's defaults, or NULL */
};

static const struct node *check_option(const struct checker *checker, const struct key_path *path,
                                       const sspfw_option *option, const struct node *given,
                                       struct location section_location);

static struct key_path key_path_child(const struct key_path *parent, const char *name, uint64_t index) {
    return (struct key_path){
        .parent = parent, .name = name, .index = index, .depth = parent ? parent->depth + 1 : 1};
}

static const sspfw_option *find_row(const sspfw_option *table, const char *name) {
    for (; table && table->name; table++)
        if (strcmp(table->name, name) == 0)
            return table;
    return NULL;
}

/* "the config", "`train`" or "policy `ssp`". */
static const char *section_title(struct arena *arena, const struct key_path *path,
                                 const struct section_spec *section) {
    if (!path)
        return "the config";
    if (!section->selector)
        return arena_printf(arena, "`%s`", key_path_text(arena, path));
    return arena_printf(arena, "%s `%s`", key_path_text(arena, path), section->selector->value.text);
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

static bool has_only_known_keys(const struct checker *checker, const struct key_path *path,
                                const struct section_spec *section, const struct node *items) {
    struct arena *arena = checker->arena;
    for (uint64_t i = 0; items && i < items->value.count; i++) {
        const struct node *item = node_item(items, i);
        const char *key = item->value.name;
        const bool is_word = strcmp(key, BARE_WORD_KEY) == 0;
        if (find_row(section->table, key) ||
            (section->selector && (is_word || strcmp(key, section->selector->value.name) == 0)))
            continue;
        if (is_word)
            report_mismatch(checker, path, item, "a section of `key: value` pairs", "");
        else
            error_at_location(checker->error, item->key_location, "%s has no option `%s`%s",
                              section_title(arena, path, section), excerpt(arena, key),
                              hint_for_key(arena, item, section->table));
        return false;
    }
    return true;
}

/* Tables come from users' plugins too. Returns what is wrong with a row, or NULL. */
static const char *table_row_problem(const struct checker *checker, const struct section_spec *section,
                                     const sspfw_option *row) {
    if (row->type < SSPFW_BOOL || row->type > SSPFW_ANY)
        return "has no type, or an unknown one";
    if (row->flags >= 2 * SSPFW_MAY_BE_LIST)
        return "has unknown `flags`";
    if (find_row(row + 1, row->name))
        return "is in it twice";
    if (strcmp(row->name, BARE_WORD_KEY) == 0 ||
        (section->selector && strcmp(row->name, section->selector->value.name) == 0))
        return "has a reserved name";
    if (!(row->min <= row->max))
        return "has a `min` above its `max`; for no upper limit, use SSPFW_UNLIMITED";
    if (row->type == SSPFW_CHOICE && (!row->choices || !*row->choices))
        return "has no `choices`";
    if (row->type == SSPFW_VARIANT && (!row->fields || !row->fields->name))
        return "has no `fields`";
    return row->type == SSPFW_PLUGIN && !checker->plugins ? "is a plugin, and none can be loaded here" : NULL;
}

static const struct node *check_row(const struct checker *checker, const struct key_path *path,
                                    const struct section_spec *section, const sspfw_option *row) {
    struct arena *arena = checker->arena;
    const struct location location = section->node->location;
    const char *fault = table_row_problem(checker, section, row);
    if (fault)
        return error_at_location(checker->error, location, "the option table of %s is at fault: `%s` %s",
                                 section_title(arena, path, section), row->name, fault);
    const struct node *given = node_get(section->node, row->name);
    if (node_is_null(given) && node_get(section->defaults, row->name))
        given = node_get(section->defaults, row->name);
    if (node_is_null(given) && row->flags & SSPFW_REQUIRED)
        return error_at_location(checker->error, given ? given->key_location : location, "%s needs `%s`%s%s",
                                 section_title(arena, path, section), row->name, row->help ? ": " : "",
                                 row->help ? row->help : "");
    const struct key_path inner = key_path_child(path, row->name, 0);
    const struct node *result = check_option(checker, &inner, row, given, location);
    return result ? node_named(arena, result, arena_strdup(arena, row->name),
                               given ? given->key_location : location)
                  : NULL;
}

static struct node *check_section(const struct checker *checker, const struct key_path *path,
                                  const struct section_spec *section) {
    if (section->node->value.type != SSPFW_VALUE_SECTION)
        return report_mismatch(checker, path, section->node, "a section of `key: value` pairs", "");
    if (!has_only_known_keys(checker, path, section, section->node) ||
        !has_only_known_keys(checker, path, section, section->defaults))
        return NULL;
    struct node *result = node_new(checker->arena, SSPFW_VALUE_SECTION, section->node->location);
    if (section->selector) {
        node_append(checker->arena, result, section->selector);
        result->value.text = section->selector->value.text;
    }
    for (const sspfw_option *row = section->table; row && row->name; row++) {
        const struct node *item = check_row(checker, path, section, row);
        if (!item)
            return NULL;
        node_append(checker->arena, result, item);
    }
    return result;
}

static const struct node *read_default(const struct checker *checker, const struct key_path *path,
                                       const sspfw_option *option, struct location location) {
    location.is_default = true;
    struct error ignored = {0};
    const struct node *value =
        read_fragment(checker->arena, option->fallback ? option->fallback : "", location, &ignored);
    if (!value)
        error_at_location(checker->error, location,
                          "an option table is at fault: the default of `%s` is not valid YAML: `%s`",
                          key_path_text(checker->arena, path), option->fallback);
    return value;
}

/* The value that names a variant's type or a plugin, or NULL. */
static const struct node *find_selector(const struct node *given, const char *key) {
    const struct node *selector_value = node_is_scalar(given) ? given : node_get(given, key);
    if (node_is_null(selector_value))
        selector_value = node_get(given, BARE_WORD_KEY);
    return node_is_null(selector_value) ? NULL : selector_value;
}

/* Fills in `section` for a variant or a plugin, except for its table. Returns its `type` or `plugin` item. */
static struct node *read_selector(const struct checker *checker, const struct key_path *path,
                                  const sspfw_option *option, const struct node *given,
                                  struct section_spec *section) {
    struct arena *arena = checker->arena;
    const char *key = option->type == SSPFW_PLUGIN ? "plugin" : "type";
    section->node = node_is_scalar(given) ? node_new(arena, SSPFW_VALUE_SECTION, given->location) : given;
    if (node_is_null(given) || given->value.type == SSPFW_VALUE_LIST)
        return report_mismatch(checker, path, given, option_expectation(arena, option), "");
    const struct node *selector_value = find_selector(given, key);
    if (!selector_value) {
        const struct node *fallback = read_default(checker, path, option, given->location);
        if (!fallback)
            return NULL;
        selector_value = find_selector(fallback, key);
        section->defaults = fallback;
    }
    if (!selector_value)
        return error_at_location(checker->error, given->location, "`%s` needs `%s`: %s",
                                 key_path_text(arena, path), key, option_expectation(arena, option));
    if (!node_is_scalar(selector_value) || !*scalar_text(arena, selector_value)) {
        const struct key_path inner = key_path_child(path, key, 0);
        return report_mismatch(checker, &inner, selector_value, option_expectation(arena, option), "");
    }
    struct node *selector = node_new(arena, SSPFW_VALUE_TEXT, selector_value->location);
    selector->value.name = key;
    selector->value.text = scalar_text(arena, selector_value);
    selector->quoted = true;
    section->selector = selector;
    return selector;
}

static const struct node *check_variant(const struct checker *checker, const struct key_path *path,
                                        const sspfw_option *option, const struct node *given) {
    struct arena *arena = checker->arena;
    struct section_spec section = {0};
    struct node *selector = read_selector(checker, path, option, given, &section);
    if (!selector)
        return NULL;
    const char *name = selector->value.text;
    const sspfw_option *chosen = find_row(option->fields, name);
    if (!chosen)
        return error_at_location(checker->error, selector->location, "`%s` has no type `%s`%s",
                                 key_path_text(arena, path), excerpt(arena, name),
                                 suggestion(arena, name, table_names(arena, option->fields), true));
    selector->value.integer = chosen - option->fields;
    section.table = chosen->fields;
    struct node *result = check_section(checker, path, &section);
    if (result)
        result->value.integer = selector->value.integer;
    return result;
}

static const struct node *check_plugin(const struct checker *checker, const struct key_path *path,
                                       const sspfw_option *option, const struct node *given) {
    struct section_spec section = {0};
    struct node *selector = read_selector(checker, path, option, given, &section);
    if (selector && strchr(selector->value.text, '/'))
        selector->value.text = absolute_path(checker, selector);
    if (!selector || !selector->value.text)
        return NULL;
    struct error reason = {0};
    if (!checker->plugins->find(checker->plugins->context, option->kind, selector->value.text, &section.table,
                                &reason))
        return error_at_location(checker->error, selector->location, "%s", reason.message);
    return check_section(checker, path, &section);
}

static const struct node *check_single(const struct checker *checker, const struct key_path *path,
                                       const sspfw_option *option, const struct node *given) {
    switch (option->type) {
    case SSPFW_SECTION:
        return check_section(checker, path, &(struct section_spec){.node = given, .table = option->fields});
    case SSPFW_VARIANT:
        return check_variant(checker, path, option, given);
    case SSPFW_PLUGIN:
        return check_plugin(checker, path, option, given);
    case SSPFW_ANY:
        return given;
    default:
        return convert_scalar(checker, path, option, given);
    }
}

/* Whether the user wrote a list's only item in place of the list. */
static bool is_single_item(const struct node *given, uint32_t shape) {
    if (given->value.type != SSPFW_VALUE_LIST)
        return true;
    return shape & SSPFW_PAIR && given->value.count > 0 && given->value.items[0]->type != SSPFW_VALUE_LIST;
}

/* Checks a list, a pair or a list of pairs. `shape` has the flags (SSPFW_LIST, SSPFW_PAIR) that are left. */
static const struct node *check_shape(const struct checker *checker, const struct key_path *path,
                                      const sspfw_option *option, const struct node *given, uint32_t shape) {
    if (!shape)
        return check_single(checker, path, option, given);
    if (shape == SSPFW_PAIR && (given->value.type != SSPFW_VALUE_LIST || given->value.count != 2))
        return report_mismatch(checker, path, given, "a pair, as in `[a, b]`", "");
    const bool lone = shape & SSPFW_LIST && is_single_item(given, shape);
    struct node *result = node_new(checker->arena, SSPFW_VALUE_LIST, given->location);
    for (uint64_t i = 0; i < (lone ? 1 : given->value.count); i++) {
        const struct key_path inner = key_path_child(path, NULL, i);
        const struct node *item =
            check_shape(checker, lone ? path : &inner, option, lone ? given : node_item(given, i),
                        shape & SSPFW_LIST ? shape & SSPFW_PAIR : 0);
        if (!item)
            return NULL;
        node_append(checker->arena, result,
                    item->value.name ? node_named(checker->arena, item, NULL, item->location) : item);
    }
    return result;
}

static const struct node *check_named(const struct checker *checker, const struct key_path *path,
                                      const sspfw_option *option, const struct node *given) {
    struct arena *arena = checker->arena;
    if (given->value.type != SSPFW_VALUE_SECTION || node_get(given, BARE_WORD_KEY))
        return report_mismatch(checker, path, given, "a section of `name: value` pairs", "");
    sspfw_option *table = arena_alloc(arena, given->value.count + 1, sizeof *table);
    if (given->value.count > CONFIG_MAX_NAMES)
        return error_at_location(checker->error, given->location,
                                 "`%s` has more entries than the limit of %d", key_path_text(arena, path),
                                 CONFIG_MAX_NAMES);
    for (uint64_t i = 0; i < given->value.count; i++) {
        const struct node *item = node_item(given, i);
        if (!config_is_name(item->value.name))
            return error_at_location(checker->error, item->key_location,
                                     "`%s` cannot be a name in `%s`: " CONFIG_NAME_RULE,
                                     excerpt(arena, item->value.name), key_path_text(arena, path));
        table[i] = *option;
        table[i].name = item->value.name;
        table[i].fallback = option->type == SSPFW_SECTION ? "{}" : NULL;
        table[i].flags = (option->flags & ~(uint32_t)(SSPFW_NAMED | SSPFW_REQUIRED)) |
                         (table[i].fallback ? 0 : SSPFW_REQUIRED);
    }
    return check_section(checker, path, &(struct section_spec){.node = given, .table = table});
}

bool config_is_name(const char *text) {
    const size_t length = strlen(text);
    return length <= CONFIG_MAX_NAME && isalpha((unsigned char)*text) &&
           strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") == length;
}

/* `given` is NULL if the section lacks the option. */
static const struct node *check_option(const struct checker *checker, const struct key_path *path,
                                       const sspfw_option *option, const struct node *given,
                                       struct location section_location) {
    if (path->depth > CONFIG_MAX_DEPTH)
        return error_at_location(
            checker->error, section_location,
            "an option table is at fault: `%s` is nested deeper than the limit of %d levels", option->name,
            CONFIG_MAX_DEPTH);
    if (node_is_null(given))
        given = read_default(checker, path, option, given ? given->key_location : section_location);
    if (node_is_null(given))
        return given;
    if (option->flags & SSPFW_NAMED)
        return check_named(checker, path, option, given);
    uint32_t shape = option->flags & (SSPFW_LIST | SSPFW_PAIR);
    if (option->flags & SSPFW_MAY_BE_LIST && !is_single_item(given, shape))
        shape |= SSPFW_LIST;
    const struct node *checked = check_shape(checker, path, option, given, shape);
    if (!checked || !(option->flags & (SSPFW_MAY_BE_PATH | SSPFW_MAY_CHANGE) || option->type == SSPFW_ANY))
        return checked;
    struct node *flagged = arena_alloc(checker->arena, 1, sizeof *flagged);
    *flagged = *checked;
    flagged->option_flags = option->flags;
    flagged->is_free_form = option->type == SSPFW_ANY;
    return flagged;
}

bool config_is_free_form(const sspfw_value *value) {
    return node_of(value)->is_free_form;
}

bool config_has_flag(const sspfw_value *value, uint32_t flag) {
    return node_of(value)->option_flags & flag;
}

const sspfw_value *config_check(struct arena *arena, const sspfw_value *section, const sspfw_option *table,
                                const struct plugin_finder *plugins, struct error *error) {
    const struct checker checker = {.arena = arena, .plugins = plugins, .error = error};
    const struct node *given = node_of(section);
    if (given->value.type == SSPFW_VALUE_NULL)
        given = node_new(arena, SSPFW_VALUE_SECTION, given->location);
    const struct node *result =
        check_section(&checker, NULL, &(struct section_spec){.node = given, .table = table});
    return result ? &result->value : NULL;
}
