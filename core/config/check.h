/* Internal to core/config: what the files that check values against option tables share. */
#pragma once

#include "core/config/node.h"

struct checker {
    struct arena *arena;
    const struct plugin_finder *plugins;
    struct error *error;
};

/* The keys from the root of the config to a value, innermost first. A NULL path is the root. */
struct key_path {
    const struct key_path *parent;
    const char *name; /* the key in a section; NULL for an item of a list, which has `index` */
    uint64_t index;
    uint32_t depth;
};

/* ---- convert.c ---- */

/* Returns the path as a dotted key. */
const char *key_path_text(struct arena *arena, const struct key_path *path);

/* Returns a scalar's text as the user wrote it, or as config_write would. */
const char *scalar_text(struct arena *arena, const struct node *scalar);

/* Records the error that `given` is not what is `wanted`, followed by `hint`. Returns NULL. */
struct node *report_mismatch(const struct checker *checker, const struct key_path *path,
                             const struct node *given, const char *wanted, const char *hint);

/* Returns "; did you mean ...?" for a word that is not among `names` ("a|b|c"). If no name is close and
 * `list_names` is set, it lists them all. */
const char *suggestion(struct arena *arena, const char *word, const char *names, bool list_names);

/* Returns the path in `scalar`, made absolute from the folder of the file that has it. */
const char *absolute_path(const struct checker *checker, const struct node *scalar);

/* Checks a value for an option of a type from SSPFW_BOOL to SSPFW_CHOICE. */
struct node *convert_scalar(const struct checker *checker, const struct key_path *path,
                            const sspfw_option *option, const struct node *given);

/* ---- describe.c ---- */

/* Describes one valid value of an option, as in "a number above 0". */
const char *option_expectation(struct arena *arena, const sspfw_option *option);

/* Returns the names of a table's options as "a|b|c". */
const char *table_names(struct arena *arena, const sspfw_option *table);

/* Turns "a|b|c" into "a, b, c". */
const char *names_with_commas(struct arena *arena, const char *names);
