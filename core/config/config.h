/* Configs: YAML read into a tree of values, changed by `--set`, checked against option tables, and written.
 *
 * A tree is never changed once made, so trees share subtrees. Every value knows where it was written. All
 * errors here have STATUS_BAD_INPUT, and a function that returns a pointer gives NULL with one.
 */
#pragma once

#include "core/base/arena.h"
#include "core/base/error.h"

#include <sspfw/plugin.h>
#include <stdio.h>

/* Reads a file, with aliases and `<<` merges resolved. Relative paths in it start from its folder. */
const sspfw_value *config_read(struct arena *arena, const char *path, struct error *error);

/* Reads a config from text. Messages name `origin` in place of a file. Relative paths start from the working
 * directory. */
const sspfw_value *config_parse(struct arena *arena, const char *text, const char *origin,
                                struct error *error);

/* Returns a copy of the tree with `value` at a dotted key such as `optimizer.lr` or `model.layers.0.out`.
 * Missing sections are created. A bare word that becomes a section (`policy: ssp`) still names its plugin or
 * type. */
const sspfw_value *config_with(struct arena *arena, const sspfw_value *root, const char *key,
                               const sspfw_value *value, struct error *error);

/* Returns a copy of a text value that has another text, for config_with. */
const sspfw_value *config_other_text(struct arena *arena, const sspfw_value *value, const char *text);

/* Applies the KEY=VALUE of a `--set` through config_with. VALUE is YAML, except that bare text is taken as
 * typed. */
const sspfw_value *config_assign(struct arena *arena, const sspfw_value *root, const char *assignment,
                                 struct error *error);

/* How config_check learns the options of a plugin. */
struct plugin_finder {
    /* `name` is a plugin's name or, if it has a `/`, an absolute path. Sets *options, which may be NULL. */
    bool (*find)(void *context, uint32_t kind, const char *name, const sspfw_option **options,
                 struct error *error);
    void *context;
};

/* Checks a section against a table. The result has each option of the table in order, with defaults filled
 * in, paths absolute and bare words written out. Checking a result again gives the same. */
const sspfw_value *config_check(struct arena *arena, const sspfw_value *section, const sspfw_option *table,
                                const struct plugin_finder *plugins, struct error *error);

/* Limits on the keys of an SSPFW_NAMED section, which keep them safe in file names, CSV and dotted keys. */
enum {
    CONFIG_MAX_NAME = 64,
    CONFIG_MAX_NAMES = 4096
};
#define CONFIG_NAME_RULE "a name starts with a letter, and has up to 64 letters, digits, `_` and `-`"
bool config_is_name(const char *text);

/* The value at a dotted key, or NULL if there is none. `section` may be NULL. */
const sspfw_value *config_find(const sspfw_value *section, const char *key);

/* Whether a checked value's option has SSPFW_MAY_BE_PATH or SSPFW_MAY_CHANGE, whichever `flag` is. */
bool config_has_flag(const sspfw_value *value, uint32_t flag);

/* Whether a checked value's option has the type SSPFW_ANY, so that its keys are the user's own. */
bool config_is_free_form(const sspfw_value *value);

/* Records an error that starts with the file, line and column of `where`. */
void config_error_at(struct error *error, const sspfw_value *where, const char *format, ...)
    PRINTF_LIKE(3, 4);
#define refuse_at(error, where, ...) (config_error_at(error, where, __VA_ARGS__), error_false())

/* Writes YAML that reads back as the same tree. */
void config_write(FILE *stream, const sspfw_value *root);

/* A value as one line of YAML. */
const char *config_inline(struct arena *arena, const sspfw_value *value);

/* What an option must be, in words: "a list, each item a number above 0". */
const char *config_expectation(struct arena *arena, const sspfw_option *option);

/* Writes a table for people: each option's name, type, default, range and help. `table` may be NULL. */
void config_describe(FILE *stream, const sspfw_option *table);
