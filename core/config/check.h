/* What the files that work with option tables share. */
#ifndef CORE_CONFIG_CHECK_H
#define CORE_CONFIG_CHECK_H

#include "core/config/node.h"

typedef struct {
    arena *memory;
    const plugin_finder *plugins;
    failure *error;
} checker;

/* The way from the top of the config to a value. NULL is the top itself. */
typedef struct trail {
    const struct trail *parent;
    const char *name; /* NULL in a list */
    uint64_t index;
    uint32_t depth;
} trail;

/* ---- convert.c ---- */

/* As a dotted key. */
const char *trail_text(arena *memory, const trail *path);

/* How a scalar was written, or would be. */
const char *spelling_of(arena *memory, const node *scalar);

/* Says that `given` is not what is `wanted`, and returns NULL. `hint` is appended as it is. */
node *blame_mismatch(const checker *check, const trail *path, const node *given, const char *wanted,
                     const char *hint);

/* "; did you mean ...?", for a word that is none of `names`, which have a `|` between them. If none is
 * close, `list_names` adds them all. */
const char *suggestion(arena *memory, const char *word, const char *names, bool list_names);

/* A path as written in `scalar`, made absolute. */
const char *absolute_path(const checker *check, const node *scalar);

/* Checks a value for an option of a type from SSPFW_BOOL to SSPFW_CHOICE. */
node *convert_scalar(const checker *check, const trail *path, const sspfw_option *option, const node *given);

/* ---- describe.c ---- */

/* What one value of an option must be: "a number above 0". */
const char *option_expectation(arena *memory, const sspfw_option *option);

/* The names of a table's rows, with a `|` between them. */
const char *table_names(arena *memory, const sspfw_option *table);

/* "a|b|c" as "a, b, c". */
const char *names_for_people(arena *memory, const char *names);

#endif
