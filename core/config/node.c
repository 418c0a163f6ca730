/* Makes nodes, finds them by key, and reports errors at their locations. */
#include "core/config/node.h"

#include <stdlib.h>
#include <string.h>

struct node *node_new(struct arena *arena, uint32_t type, struct location location) {
    struct node *node = arena_alloc(arena, 1, sizeof *node);
    *node = (struct node){
        .value.type = type, .location = location, .key_location = location, .expanded_size = NODE_OVERHEAD};
    node->height = node_is_scalar(node) ? 0 : 1;
    return node;
}

struct node *node_named(struct arena *arena, const struct node *original, const char *name,
                        struct location key_location) {
    struct node *copy = arena_alloc(arena, 1, sizeof *copy);
    *copy = *original;
    copy->value.name = name;
    copy->key_location = key_location;
    return copy;
}

void node_append(struct arena *arena, struct node *parent, const struct node *item) {
    const sspfw_value **items = arena_grow(arena, (void *)parent->value.items, &parent->capacity,
                                           parent->value.count + 1, sizeof *items);
    items[parent->value.count++] = &item->value;
    parent->value.items = items;
    parent->expanded_size += item->expanded_size + (item->value.name ? strlen(item->value.name) : 0);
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

uint64_t node_find_first_name(const struct node *parent, const char *key, const char **rest) {
    const uint64_t count = parent->value.count;
    const size_t length = strcspn(key, ".");
    *rest = key[length] ? key + length + 1 : NULL;
    if (parent->value.type == SSPFW_VALUE_LIST) {
        const uint64_t index =
            length && strspn(key, "0123456789") == length ? strtoull(key, NULL, 10) : count;
        return index < count ? index : count;
    }
    /* A key may have dots of its own, as those of a sweep's grid do. */
    const uint64_t exact_match = key_position(parent, key, strlen(key));
    if (exact_match == count)
        return key_position(parent, key, length);
    *rest = NULL;
    return exact_match;
}

const sspfw_value *config_find(const sspfw_value *section, const char *key) {
    while (section && key) {
        const uint64_t index = node_find_first_name(node_of(section), key, &key);
        section = index < section->count ? section->items[index] : NULL;
    }
    return section;
}

PRINTF_LIKE(3, 0)
static void error_at_location_va(struct error *error, struct location location, const char *format,
                                 va_list arguments) {
    char text[sizeof error->message];
    vsnprintf(text, sizeof text, format, arguments);
    if (location.line)
        refuse(error, "%s:%u:%u: %s", location.origin, location.line, location.column, text);
    else
        refuse(error, "%s: %s", location.origin, text);
}

struct node *error_at_location(struct error *error, struct location location, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_at_location_va(error, location, format, arguments);
    va_end(arguments);
    return NULL;
}

void config_error_at(struct error *error, const sspfw_value *where, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (where)
        error_at_location_va(error, node_of(where)->location, format, arguments);
    else
        error_record_va(error, STATUS_BAD_INPUT, format, arguments);
    va_end(arguments);
}
