/* Internal to core/config: the nodes behind sspfw_value, and how they are made. */
#pragma once

#include "core/config/config.h"
#include "core/config/text.h"

enum {
    CONFIG_MAX_BYTES = 1 << 20,
    CONFIG_MAX_DEPTH = 64,
    CONFIG_MAX_EXPANDED_SIZE = 16 << 20, /* bytes, with every alias written out */
    NODE_OVERHEAD = 16                   /* bytes counted for a value besides its text and key */
};

/* The key under which config_with stores a bare word that it turns into a section, as in YAML 1.1. */
#define BARE_WORD_KEY "="

struct location {
    const char *origin;    /* a file as the user named it, or a `--set` */
    const char *folder;    /* where relative paths start; NULL for the working directory */
    uint32_t line, column; /* from 1; 0 if `origin` is no file */
    bool is_default;       /* the value is an option's default, and this is the section that lacked it */
};

/* Every sspfw_value from core/config is the start of one of these. An unchecked scalar that is not null has
 * its spelling in `text`, whatever its type. */
struct node {
    sspfw_value value;
    struct location location, key_location;
    bool quoted;            /* the scalar is text, even if it looks like a number */
    bool is_free_form;      /* its option has the type SSPFW_ANY */
    uint32_t option_flags;  /* for config_has_flag */
    uint64_t capacity;      /* of `value.items`, while node_append fills it */
    uint32_t height;        /* levels of lists and sections, this one included */
    uint64_t expanded_size; /* bytes in this subtree; a shared node counts each time */
};

static inline const struct node *node_of(const sspfw_value *value) {
    return (const struct node *)value;
}

static inline const struct node *node_item(const struct node *parent, uint64_t index) {
    return node_of(parent->value.items[index]);
}

static inline bool node_is_null(const struct node *given) {
    return !given || given->value.type == SSPFW_VALUE_NULL;
}

static inline bool node_is_scalar(const struct node *given) {
    return given->value.type != SSPFW_VALUE_LIST && given->value.type != SSPFW_VALUE_SECTION;
}

/* ---- node.c ---- */

struct node *node_new(struct arena *arena, uint32_t type, struct location location);

/* Returns a copy with another key (NULL in a list). `name` must last as long as the copy. */
struct node *node_named(struct arena *arena, const struct node *original, const char *name,
                        struct location key_location);

/* Adds to a list or section that is still being made. */
void node_append(struct arena *arena, struct node *parent, const struct node *item);

/* Returns the section's item with this key, which is not split at dots, or NULL. `section` may be NULL. */
const struct node *node_get(const struct node *section, const char *name);

/* The position in `parent` of the item that a dotted key starts with, or its `count` if there is none.
 * Sets *rest to the remainder of the key, or NULL. */
uint64_t node_find_first_name(const struct node *parent, const char *key, const char **rest);

/* Like config_error_at. It returns NULL, so that a function that returns a node can end with it. */
struct node *error_at_location(struct error *error, struct location location, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* ---- text.c ---- */

/* Returns `file` with the line and column of the byte at `offset`. */
struct location location_in_text(struct location file, const char *text, size_t offset);

/* ---- scalar.c ---- */

/* The type and value that `text` has without quotes. The result's own `text` is not set. */
sspfw_value scalar_resolve(const char *text);

/* Returns 1 for `yes` and `on`, 0 for `no` and `off`, and -1 for other text. */
int scalar_yes_no(const char *text);

/* ---- read.c ---- */

/* Reads one YAML value, such as a default. Every node in it gets `location`. */
const struct node *read_fragment(struct arena *arena, const char *text, struct location location,
                                 struct error *error);
