/* What the files that work with option tables share. */
#ifndef CORE_CONFIG_CHECK_H
#define CORE_CONFIG_CHECK_H

#include "core/config/node.h"

struct checker {
    struct arena *arena;
    const struct plugin_finder *plugins;
    struct error *error;
};

/* The way from the top of the config to a value. NULL is the top itself. */
struct trail {
    const struct trail *parent;
    const char *name; /* NULL in a list */
    uint64_t index;
    uint32_t depth;
};

/* ---- convert.c ---- */

/* As a dotted key. */
const char *trail_text(struct arena *arena, const struct trail *path);

/* How a scalar was written, or would be. */
const char *spelling_of(struct arena *arena, const struct node *scalar);

/* Says that `given` is not what is `wanted`, and returns NULL. `hint` is appended as it is. */
struct node *blame_mismatch(const struct checker *check, const struct trail *path, const struct node *given,
                            const char *wanted, const char *hint);

/* "; did you mean ...?", for a word that is none of `names`, which have a `|` between them. If none is
 * close, `list_names` adds them all. */
const char *suggestion(struct arena *arena, const char *word, const char *names, bool list_names);

/* A path as written in `scalar`, made absolute. */
const char *absolute_path(const struct checker *check, const struct node *scalar);

/* Checks a value for an option of a type from SSPFW_BOOL to SSPFW_CHOICE. */
struct node *convert_scalar(const struct checker *check, const struct trail *path, const sspfw_option *option,
                            const struct node *given);

/* ---- describe.c ---- */

/* What one value of an option must be: "a number above 0". */
const char *option_expectation(struct arena *arena, const sspfw_option *option);

/* The names of a table's rows, with a `|` between them. */
const char *table_names(struct arena *arena, const sspfw_option *table);

/* "a|b|c" as "a, b, c". */
const char *names_for_people(struct arena *arena, const char *names);

#endif
