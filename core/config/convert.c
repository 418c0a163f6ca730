/* Checking one scalar against its option, and saying what is wrong with it. */
#include "core/config/check.h"

#include "core/base/files.h"
#include "core/base/spelling.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Above this, a double no longer tells which whole number was written. */
static const double largest_exact = 0x1p53;

const char *key_path_text(struct arena *arena, const struct key_path *path) {
    const char *last = path->name ? path->name : arena_printf(arena, "%" PRIu64, path->index);
    return path->parent ? arena_printf(arena, "%s.%s", key_path_text(arena, path->parent), last) : last;
}

const char *scalar_text(struct arena *arena, const struct node *scalar) {
    return scalar->value.text ? scalar->value.text : config_inline(arena, &scalar->value);
}

static const char *describe_given(struct arena *arena, const struct node *given) {
    if (given->value.type == SSPFW_VALUE_LIST)
        return arena_printf(arena, "a list of %" PRIu64, given->value.count);
    if (given->value.type == SSPFW_VALUE_SECTION)
        return "a section";
    const char *text = scalar_text(arena, given);
    return node_is_null(given) || !*text ? "empty" : arena_printf(arena, "`%s`", excerpt(arena, text));
}

struct node *report_mismatch(const struct checker *checker, const struct key_path *path,
                             const struct node *given, const char *wanted, const char *hint) {
    struct arena *arena = checker->arena;
    const char *subject = path ? arena_printf(arena, "`%s`", key_path_text(arena, path)) : "the config";
    return error_at_location(checker->error, given->location, "%s%s must be %s, not %s%s",
                             given->location.is_default ? "an option table is at fault: the default of " : "",
                             subject, wanted, describe_given(arena, given), hint);
}

const char *suggestion(struct arena *arena, const char *word, const char *names, bool list_names) {
    struct spelling search = {.word = word};
    char *rest = *names ? arena_strdup(arena, names) : NULL;
    while (rest)
        spelling_offer(&search, strsep(&rest, "|"));
    if (!search.nearest)
        return "; it takes none";
    if (spelling_is_close(&search))
        return arena_printf(arena, "; did you mean `%s`?", search.nearest);
    return arena_printf(arena, "; the nearest is `%s`%s%s", search.nearest, list_names ? ", out of " : "",
                        list_names ? names_with_commas(arena, names) : "");
}

const char *absolute_path(const struct checker *checker, const struct node *scalar) {
    const char *path = scalar_text(checker->arena, scalar);
    if (strncmp(path, "~/", 2) != 0)
        return path_absolute(checker->arena, scalar->location.folder, path);
    const char *home = getenv("HOME");
    if (home && *home)
        return path_absolute(checker->arena, home, path + 1 + strspn(path + 1, "/"));
    error_at_location(checker->error, scalar->location,
                      "HOME is not set, so `~/` means nothing; write the whole path");
    return NULL;
}

static bool is_numeric(const sspfw_value *value) {
    return value->type == SSPFW_VALUE_INT || value->type == SSPFW_VALUE_NUMBER;
}

/* Returns advice for text that was given where a number or a boolean is wanted. */
static const char *hint_for_text(struct arena *arena, const sspfw_option *option, const char *text) {
    const sspfw_value unquoted = scalar_resolve(text);
    if (option->type == SSPFW_BOOL)
        return unquoted.type == SSPFW_VALUE_BOOL || scalar_yes_no(text) >= 0 ? "; drop the quotes" : "";
    if (is_numeric(&unquoted))
        return "; drop the quotes";
    char *with_point = arena_strdup(arena, text);
    char *comma = strchr(with_point, ',');
    if (comma)
        *comma = '.';
    const sspfw_value decimal = scalar_resolve(with_point);
    if (is_numeric(&decimal) && option->type == SSPFW_NUMBER)
        return arena_printf(arena, "; write a decimal point, as in `%s`", excerpt(arena, with_point));
    if (comma)
        return option->flags & (SSPFW_LIST | SSPFW_PAIR) ? "; a list goes in brackets, as in `[1, 2]`"
                                                         : "; write it without commas";
    const char *word = text + strspn(text, "+-.");
    char *end = NULL;
    return !isfinite(strtod(word, &end)) && !*end ? "; it must be finite" : "";
}

static int64_t choice_position(const char *choices, const char *word) {
    const size_t length = strlen(word);
    for (int64_t position = 0; choices; position++) {
        if (strcspn(choices, "|") == length && strncmp(choices, word, length) == 0)
            return position;
        choices = strchr(choices, '|');
        choices = choices ? choices + 1 : NULL;
    }
    return -1;
}

static bool in_range(const sspfw_option *option, double number) {
    if (option->min == 0 && option->max == 0)
        return true;
    return (option->flags & SSPFW_ABOVE_MIN ? number > option->min : number >= option->min) &&
           (option->flags & SSPFW_BELOW_MAX ? number < option->max : number <= option->max);
}

/* The as_* functions return a null value if `given` does not fit the option. */

static sspfw_value as_bool(const struct node *given) {
    int64_t flag = given->value.type == SSPFW_VALUE_BOOL ? given->value.integer : -1;
    if (given->value.type == SSPFW_VALUE_TEXT && !given->quoted)
        flag = scalar_yes_no(given->value.text);
    return flag < 0 ? (sspfw_value){0} : (sspfw_value){.type = SSPFW_VALUE_BOOL, .integer = flag};
}

static sspfw_value as_number(const sspfw_option *option, const sspfw_value *given) {
    const double number = given->number;
    if (!is_numeric(given) || !in_range(option, number))
        return (sspfw_value){0};
    if (option->type == SSPFW_NUMBER)
        return (sspfw_value){.type = SSPFW_VALUE_NUMBER, .number = number};
    if (given->type == SSPFW_VALUE_NUMBER && (number != floor(number) || fabs(number) > largest_exact))
        return (sspfw_value){0};
    const int64_t integer = given->type == SSPFW_VALUE_INT ? given->integer : (int64_t)number;
    return (sspfw_value){.type = SSPFW_VALUE_INT, .integer = integer, .number = (double)integer};
}

static sspfw_value as_choice(const sspfw_option *option, const char *word) {
    const int64_t position = choice_position(option->choices, word);
    return position < 0 ? (sspfw_value){0}
                        : (sspfw_value){.type = SSPFW_VALUE_TEXT, .text = word, .integer = position};
}

static sspfw_value as_option(const struct checker *checker, const sspfw_option *option,
                             const struct node *given) {
    if (option->type == SSPFW_BOOL)
        return as_bool(given);
    if (option->type == SSPFW_NUMBER || (option->type == SSPFW_INT && is_numeric(&given->value)))
        return as_number(option, &given->value);
    const char *text = scalar_text(checker->arena, given);
    if (option->type == SSPFW_CHOICE || option->type == SSPFW_INT)
        return as_choice(option, text);
    const bool looks_like_path = strchr(text, '/') || (option->choices && strstr(text, option->choices));
    if (option->type == SSPFW_PATH || (option->flags & SSPFW_MAY_BE_PATH && looks_like_path))
        text = *text ? absolute_path(checker, given) : NULL;
    return (sspfw_value){.type = text ? SSPFW_VALUE_TEXT : SSPFW_VALUE_NULL, .text = text};
}

static const char *hint_for(struct arena *arena, const sspfw_option *option, const struct node *given) {
    if (!node_is_scalar(given) || node_is_null(given) || option->type == SSPFW_PATH)
        return "";
    const char *text = scalar_text(arena, given);
    const bool is_text = given->value.type == SSPFW_VALUE_TEXT;
    const char *hint = is_text && option->type != SSPFW_CHOICE ? hint_for_text(arena, option, text) : "";
    if (option->type == SSPFW_CHOICE || (option->type == SSPFW_INT && option->choices && is_text && !*hint))
        return suggestion(arena, text, option->choices, false);
    return option->type == SSPFW_INT && fabs(given->value.number) > largest_exact ? "; that is too large"
                                                                                  : hint;
}

struct node *convert_scalar(const struct checker *checker, const struct key_path *path,
                            const sspfw_option *option, const struct node *given) {
    struct node *result = node_new(checker->arena, SSPFW_VALUE_NULL, given->location);
    if (node_is_scalar(given) && !node_is_null(given))
        result->value = as_option(checker, option, given);
    result->quoted = result->value.type == SSPFW_VALUE_TEXT;
    if (!node_is_null(result))
        return result;
    return report_mismatch(checker, path, given, option_expectation(checker->arena, option),
                           hint_for(checker->arena, option, given));
}
