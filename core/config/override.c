/* Changing one value of a tree, by copying the sections on the way to it. */
#include "core/config/node.h"

#include <inttypes.h>
#include <string.h>

struct change {
    struct arena *arena;
    struct error *error;
    const char *key; /* all of it */
    const struct node *value;
};

/* What is there already, as something that can hold items. `old` may be NULL. */
static const struct node *as_container(const struct change *edit, const struct node *old) {
    if (old && !node_is_scalar(old))
        return old;
    struct node *section = node_new(edit->arena, SSPFW_VALUE_SECTION, edit->value->at);
    uint64_t capacity = 0;
    if (old && !node_is_null(old))
        node_append(edit->arena, section, &capacity, node_named(edit->arena, old, WORD_KEY, old->at));
    return section;
}

static const struct node *replace(const struct change *edit, const struct node *old, const char *key) {
    if (!key)
        return edit->value;
    const struct node *parent = as_container(edit, old);
    const uint64_t count = parent->value.count;
    const char *rest = NULL;
    const uint64_t index = node_step(parent, key, &rest);
    const struct node *before = index < count ? node_item(parent, index) : NULL;
    const char *name =
        before ? before->value.name : arena_printf(edit->arena, "%.*s", (int)strcspn(key, "."), key);
    if (!before && parent->value.type == SSPFW_VALUE_LIST)
        return place_blame(edit->error, edit->value->at,
                           "`%.*s` is a list of %" PRIu64 ", numbered from 0, and has no item `%s`",
                           key > edit->key ? (int)(key - edit->key) - 1 : 0, edit->key, count,
                           excerpt(edit->arena, name));
    const struct node *after = replace(edit, before, rest);
    if (!after)
        return NULL;
    after = node_named(edit->arena, after, name, before ? before->key_at : edit->value->at);
    struct node *copy = node_new(edit->arena, parent->value.type, parent->at);
    uint64_t capacity = 0;
    for (uint64_t i = 0; i < count || i == index; i++)
        node_append(edit->arena, copy, &capacity, i == index ? after : node_item(parent, i));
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
    const struct change edit = {.arena = arena, .error = error, .key = key, .value = node_of(value)};
    const size_t names = count_names(key);
    const struct node *changed = NULL;
    if (names == 0)
        config_error_at(error, value, "`%s` is not a key; join names with dots, as in `optimizer.lr`",
                        excerpt(arena, key));
    else if (names + edit.value->height > CONFIG_MAX_DEPTH)
        config_error_at(error, value, "this is nested deeper than the limit of %d levels", CONFIG_MAX_DEPTH);
    else
        changed = replace(&edit, node_of(root), key);
    return changed ? &changed->value : NULL;
}

const sspfw_value *config_assign(struct arena *arena, const sspfw_value *root, const char *assignment,
                                 struct error *error) {
    const struct place at = {.origin = arena_printf(arena, "--set %s", excerpt(arena, assignment))};
    const char *equals = strchr(assignment, '=');
    if (!equals) {
        place_blame(error, at, "write KEY=VALUE, as in `--set optimizer.lr=0.1`");
        return NULL;
    }
    const char *key = arena_printf(arena, "%.*s", (int)(equals - assignment), assignment);
    const struct node *value = read_fragment(arena, equals + 1, at, error);
    return value ? config_with(arena, root, key, &value->value, error) : NULL;
}
