/* Changing one value of a tree, by copying the sections on the way to it. */
#include "core/config/node.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    arena *memory;
    failure *error;
    const char *key; /* all of it */
    const node *value;
} change;

/* What is there already, as something that can hold items. `old` may be NULL. */
static const node *as_container(const change *edit, const node *old) {
    if (old && !node_is_scalar(old))
        return old;
    node *section = node_new(edit->memory, SSPFW_VALUE_SECTION, edit->value->at);
    uint64_t capacity = 0;
    if (old && !node_is_null(old))
        node_append(edit->memory, section, &capacity, node_named(edit->memory, old, WORD_KEY, old->at));
    return section;
}

static const node *replace(const change *edit, const node *old, const char *key) {
    if (!key)
        return edit->value;
    const node *parent = as_container(edit, old);
    const uint64_t count = parent->value.count;
    const char *rest = NULL;
    const uint64_t index = node_step(parent, key, &rest);
    const node *before = index < count ? node_item(parent, index) : NULL;
    const char *name =
        before ? before->value.name : arena_format(edit->memory, "%.*s", (int)strcspn(key, "."), key);
    if (!before && parent->value.type == SSPFW_VALUE_LIST)
        return place_blame(edit->error, edit->value->at,
                           "`%.*s` is a list of %" PRIu64 ", numbered from 0, and has no item `%s`",
                           key > edit->key ? (int)(key - edit->key) - 1 : 0, edit->key, count,
                           excerpt(edit->memory, name));
    const node *after = replace(edit, before, rest);
    if (!after)
        return NULL;
    after = node_named(edit->memory, after, name, before ? before->key_at : edit->value->at);
    node *copy = node_new(edit->memory, parent->value.type, parent->at);
    uint64_t capacity = 0;
    for (uint64_t i = 0; i < count || i == index; i++)
        node_append(edit->memory, copy, &capacity, i == index ? after : node_item(parent, i));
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

const sspfw_value *config_with(arena *memory, const sspfw_value *root, const char *key,
                               const sspfw_value *value, failure *error) {
    const change edit = {.memory = memory, .error = error, .key = key, .value = node_of(value)};
    const size_t names = count_names(key);
    const node *changed = NULL;
    if (names == 0)
        config_blame(error, value, "`%s` is not a key; join names with dots, as in `optimizer.lr`",
                     excerpt(memory, key));
    else if (names + edit.value->height > CONFIG_MAX_DEPTH)
        config_blame(error, value, "this is nested deeper than the limit of %d levels", CONFIG_MAX_DEPTH);
    else
        changed = replace(&edit, node_of(root), key);
    return changed ? &changed->value : NULL;
}

const sspfw_value *config_assign(arena *memory, const sspfw_value *root, const char *assignment,
                                 failure *error) {
    const place at = {.origin = arena_format(memory, "--set %s", excerpt(memory, assignment))};
    const char *equals = strchr(assignment, '=');
    if (!equals) {
        place_blame(error, at, "write KEY=VALUE, as in `--set optimizer.lr=0.1`");
        return NULL;
    }
    const char *key = arena_format(memory, "%.*s", (int)(equals - assignment), assignment);
    const node *value = read_fragment(memory, equals + 1, at, error);
    return value ? config_with(memory, root, key, &value->value, error) : NULL;
}
