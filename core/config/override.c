/* Changing one value of a tree, by copying the sections on the way to it. */
#include "core/config/node.h"

#include <inttypes.h>
#include <string.h>

struct override {
    struct arena *arena;
    struct error *error;
    const char *key; /* the whole dotted key */
    const struct node *value;
};

/* Returns `old` if it is a list or a section, or else a new section that holds it. `old` may be NULL. */
static const struct node *as_container(const struct override *override, const struct node *old) {
    if (old && !node_is_scalar(old))
        return old;
    struct node *section = node_new(override->arena, SSPFW_VALUE_SECTION, override->value->location);
    if (old && !node_is_null(old))
        node_append(override->arena, section, node_named(override->arena, old, BARE_WORD_KEY, old->location));
    return section;
}

static const struct node *replace(const struct override *override, const struct node *old, const char *key) {
    if (!key)
        return override->value;
    const struct node *parent = as_container(override, old);
    const uint64_t count = parent->value.count;
    const char *rest = NULL;
    const uint64_t index = node_find_first_name(parent, key, &rest);
    const struct node *old_item = index < count ? node_item(parent, index) : NULL;
    const char *name =
        old_item ? old_item->value.name : arena_printf(override->arena, "%.*s", (int)strcspn(key, "."), key);
    if (!old_item && parent->value.type == SSPFW_VALUE_LIST)
        return error_at_location(override->error, override->value->location,
                                 "`%.*s` is a list of %" PRIu64 ", numbered from 0, and has no item `%s`",
                                 key > override->key ? (int)(key - override->key) - 1 : 0, override->key,
                                 count, excerpt(override->arena, name));
    const struct node *replacement = replace(override, old_item, rest);
    if (!replacement)
        return NULL;
    replacement = node_named(override->arena, replacement, name,
                             old_item ? old_item->key_location : override->value->location);
    struct node *copy = node_new(override->arena, parent->value.type, parent->location);
    for (uint64_t i = 0; i < count || i == index; i++)
        node_append(override->arena, copy, i == index ? replacement : node_item(parent, i));
    return copy;
}

/* How many names a dotted key has, or 0 if one of them is empty. */
static size_t count_names(const char *key) {
    for (size_t count = 1;; count++) {
        const size_t length = strcspn(key, ".");
        if (length == 0 || !key[length])
            return length ? count : 0;
        key += length + 1;
    }
}

const sspfw_value *config_with(struct arena *arena, const sspfw_value *root, const char *key,
                               const sspfw_value *value, struct error *error) {
    const struct override override = {.arena = arena, .error = error, .key = key, .value = node_of(value)};
    const size_t names = count_names(key);
    const struct node *changed = NULL;
    if (names == 0)
        config_error_at(error, value, "`%s` is not a key; join names with dots, as in `optimizer.lr`",
                        excerpt(arena, key));
    else if (names + override.value->height > CONFIG_MAX_DEPTH)
        config_error_at(error, value, "this is nested deeper than the limit of %d levels", CONFIG_MAX_DEPTH);
    else
        changed = replace(&override, node_of(root), key);
    return changed ? &changed->value : NULL;
}

const sspfw_value *config_other_text(struct arena *arena, const sspfw_value *value, const char *text) {
    struct node *copy = node_named(arena, node_of(value), value->name, node_of(value)->key_location);
    copy->value.text = text;
    return &copy->value;
}

/* Whether the VALUE of a `--set`, with no blanks around it, can only be meant as YAML. */
static bool starts_as_yaml(const char *text) {
    return strspn(text, "[{\"'") > 0 || strncmp(text, "!!", 2) == 0 || strchr(text, '\n');
}

/* Whether YAML ignores the end of `text`, which it reads as `value`: then a longer text reads the same. */
static bool ends_in_comment(struct arena *arena, const char *text, const struct node *value) {
    struct error ignored = {0};
    const struct node *longer =
        read_fragment(arena, arena_printf(arena, "%sx", text), value->location, &ignored);
    return longer && strcmp(config_inline(arena, &longer->value), config_inline(arena, &value->value)) == 0;
}

/* Reads the VALUE of a `--set`. YAML would drop parts of some bare text (`a #2`, `&a`, `|`), and refuse other
 * text, so a bare value keeps the text that was typed. */
static const struct node *read_assigned(struct arena *arena, const char *typed, struct location location,
                                        struct error *error) {
    char *text = arena_strdup(arena, typed + strspn(typed, " \t\r\n"));
    for (char *end = text + strlen(text); end > text && strchr(" \t\r\n", end[-1]);)
        *--end = '\0';
    struct error ignored = {0};
    const bool is_yaml = starts_as_yaml(text);
    const struct node *value = read_fragment(arena, typed, location, is_yaml ? error : &ignored);
    if (is_yaml || (value && !node_is_scalar(value) && strchr(text, ' '))) {
        if (value && !strchr(text, '\n') && !strchr("[{", *text) && ends_in_comment(arena, text, value))
            return error_at_location(
                error, location, "YAML takes the ` #` here for a comment; put quotes around all of the text");
        return value;
    }
    struct node *scalar = node_new(arena, SSPFW_VALUE_TEXT, location);
    const char *spelling = *text ? text : arena_strdup(arena, typed);
    scalar->value = scalar_resolve(spelling);
    /* An option that wants a number takes `0.1 # fast` as 0.1, and one that wants text takes all of it. */
    if (value && node_is_scalar(value) && !node_is_null(value) && !value->quoted)
        scalar->value = value->value;
    scalar->value.text = node_is_null(scalar) ? NULL : spelling;
    return scalar;
}

const sspfw_value *config_assign(struct arena *arena, const sspfw_value *root, const char *assignment,
                                 struct error *error) {
    const struct location location = {.origin = arena_printf(arena, "--set %s", excerpt(arena, assignment))};
    const char *equals = strchr(assignment, '=');
    if (!equals) {
        error_at_location(error, location, "write KEY=VALUE, as in `--set optimizer.lr=0.1`");
        return NULL;
    }
    const char *key = arena_printf(arena, "%.*s", (int)(equals - assignment), assignment);
    const struct node *value = read_assigned(arena, equals + 1, location, error);
    return value ? config_with(arena, root, key, &value->value, error) : NULL;
}
