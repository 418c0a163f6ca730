/* Making nodes, finding them by key, and blaming them. */
#include "core/config/node.h"

#include <stdlib.h>
#include <string.h>

enum {
    EXCERPT_BYTES = 120
};

struct node *node_new(struct arena *arena, uint32_t type, struct place at) {
    struct node *made = arena_alloc(arena, 1, sizeof *made);
    *made = (struct node){.value.type = type, .at = at, .key_at = at, .weight = VALUE_WEIGHT};
    made->height = node_is_scalar(made) ? 0 : 1;
    return made;
}

struct node *node_named(struct arena *arena, const struct node *original, const char *name,
                        struct place key_at) {
    struct node *copy = arena_alloc(arena, 1, sizeof *copy);
    *copy = *original;
    copy->value.name = name;
    copy->key_at = key_at;
    return copy;
}

void node_append(struct arena *arena, struct node *parent, uint64_t *capacity, const struct node *item) {
    const sspfw_value **items =
        arena_grow(arena, (void *)parent->value.items, capacity, parent->value.count + 1, sizeof *items);
    items[parent->value.count++] = &item->value;
    parent->value.items = items;
    parent->weight += item->weight + (item->value.name ? strlen(item->value.name) : 0);
    if (item->height >= parent->height)
        parent->height = item->height + 1;
}

static uint64_t key_position(const struct node *section, const char *key, size_t length) {
    uint64_t index = 0;
    for (; index < section->value.count; index++) {
        const char *name = section->value.items[index]->name;
        if (strncmp(name, key, length) == 0 && name[length] == '\0')
            break;
    }
    return index;
}

const struct node *node_get(const struct node *section, const char *name) {
    if (!section || section->value.type != SSPFW_VALUE_SECTION)
        return NULL;
    const uint64_t index = key_position(section, name, strlen(name));
    return index < section->value.count ? node_item(section, index) : NULL;
}

uint64_t node_step(const struct node *parent, const char *key, const char **rest) {
    const uint64_t count = parent->value.count;
    const size_t length = strcspn(key, ".");
    *rest = key[length] ? key + length + 1 : NULL;
    if (parent->value.type == SSPFW_VALUE_LIST) {
        const uint64_t index =
            length && strspn(key, "0123456789") == length ? strtoull(key, NULL, 10) : count;
        return index < count ? index : count;
    }
    /* A key may have dots of its own, as those of a sweep's grid do. */
    const uint64_t whole = key_position(parent, key, strlen(key));
    if (whole == count)
        return key_position(parent, key, length);
    *rest = NULL;
    return whole;
}

const sspfw_value *config_find(const sspfw_value *section, const char *key) {
    while (section && key) {
        const uint64_t index = node_step(node_of(section), key, &key);
        section = index < section->count ? section->items[index] : NULL;
    }
    return section;
}

PRINTF_LIKE(3, 0)
static void blame_list(struct error *error, struct place at, const char *format, va_list arguments) {
    char text[sizeof error->message];
    vsnprintf(text, sizeof text, format, arguments);
    if (at.line)
        refuse(error, "%s:%u:%u: %s", at.origin, at.line, at.column, text);
    else
        refuse(error, "%s: %s", at.origin, text);
}

struct node *place_blame(struct error *error, struct place at, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    blame_list(error, at, format, arguments);
    va_end(arguments);
    return NULL;
}

void config_error_at(struct error *error, const sspfw_value *where, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (where)
        blame_list(error, node_of(where)->at, format, arguments);
    else
        error_record_va(error, STATUS_BAD_INPUT, format, arguments);
    va_end(arguments);
}

const char *excerpt(struct arena *arena, const char *text) {
    int length = (int)strnlen(text, EXCERPT_BYTES);
    if (!text[length])
        return text;
    while (length > 0 && ((unsigned char)text[length] & 0xc0) == 0x80)
        length--;
    return arena_printf(arena, "%.*s...", length, text);
}
