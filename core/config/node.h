/* What the files of core/config share: the nodes behind sspfw_value, and how they are made. */
#ifndef CORE_CONFIG_NODE_H
#define CORE_CONFIG_NODE_H

#include "core/config/config.h"

enum {
    CONFIG_MAX_BYTES = 1 << 20,
    CONFIG_MAX_DEPTH = 64,
    CONFIG_MAX_WEIGHT = 16 << 20, /* with every alias written out */
    VALUE_WEIGHT = 16             /* what a value weighs besides its text and key */
};

/* Where config_with keeps a bare word when it makes a section of it. YAML 1.1 has this key for that use. */
#define WORD_KEY "="

#define NO_BREAK_SPACE "\xc2\xa0"

struct place {
    const char *origin;    /* a file as the user named it, or a `--set` */
    const char *folder;    /* where relative paths start; NULL for the working directory */
    uint32_t line, column; /* from 1; 0 if `origin` is no file */
    bool is_default;       /* written in an option table, and blamed on the section that lacked it */
};

/* Every sspfw_value from core/config is the start of one of these. An unchecked scalar that is not null has
 * its spelling in `text`, whatever its type. */
struct node {
    sspfw_value value;
    struct place at, key_at;
    bool quoted;     /* text, whatever it looks like */
    uint32_t height; /* levels of lists and sections, this one included */
    uint64_t weight; /* the size of all that it holds, where shared parts count each time */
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

struct node *node_new(struct arena *arena, uint32_t type, struct place at);

/* A copy with another key, or with none for a list. `name` must last as long as the copy. */
struct node *node_named(struct arena *arena, const struct node *original, const char *name,
                        struct place key_at);

/* Adds to a list or section that is still being made. `capacity` starts at 0. */
void node_append(struct arena *arena, struct node *parent, uint64_t *capacity, const struct node *item);

/* The item of a section with this very key, or NULL. `section` may be NULL. */
const struct node *node_get(const struct node *section, const char *name);

/* The position in `parent` of the item that a dotted key starts with, or its `count` if there is none.
 * Sets *rest to the remainder of the key, or NULL. */
uint64_t node_step(const struct node *parent, const char *key, const char **rest);

/* As config_blame. Returns NULL, for functions that give a node. */
struct node *place_blame(struct error *error, struct place at, const char *format, ...) PRINTF_LIKE(3, 4);

/* Users' text, shortened if it would crowd the rest out of a message. */
const char *excerpt(struct arena *arena, const char *text);

/* ---- decode.c ---- */

/* The bytes of a file as UTF-8 that libyaml can take. */
char *decode_text(struct arena *arena, const char *path, char *bytes, size_t size, struct error *error);

/* Why the line numbered `line` from 0 is not valid YAML, if that is an accident of typing or pasting; or
 * NULL. */
const char *unseen_cause(const char *text, size_t line);

/* The place of the byte at `offset`. */
struct place place_in_text(struct place file, const char *text, size_t offset);

/* ---- scalar.c ---- */

/* The type and value that `text` has without quotes. The result's own `text` is not set. */
sspfw_value scalar_resolve(const char *text);

/* 1 for yes and on, 0 for no and off, otherwise -1. */
int scalar_switch(const char *text);

/* ---- read.c ---- */

/* Reads one YAML value. All of its parts are said to be written at `at`. */
const struct node *read_fragment(struct arena *arena, const char *text, struct place at, struct error *error);

#endif
