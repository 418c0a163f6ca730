/* Describes options in words, for help and for messages. */
#include "core/config/check.h"

#include <string.h>

enum {
    NAME_WIDTH = 22,
    MAX_INDENT = 16 /* stops the recursion of a table that contains itself */
};

const char *table_names(struct arena *arena, const sspfw_option *table) {
    const char *names = "";
    for (; table && table->name; table++)
        names = arena_printf(arena, "%s%s%s", names, *names ? "|" : "", table->name);
    return names;
}

const char *names_with_commas(struct arena *arena, const char *names) {
    char *text = arena_alloc(arena, 2 * strlen(names) + 1, 1);
    for (char *end = text; *names; names++) {
        if (*names == '|')
            end = stpcpy(end, ", ");
        else
            *end++ = *names;
    }
    return text;
}

static const char *range_text(struct arena *arena, const sspfw_option *option) {
    const bool open_below = option->flags & SSPFW_ABOVE_MIN;
    const bool open_above = option->flags & SSPFW_BELOW_MAX;
    const bool has_min = option->min > -SSPFW_UNLIMITED;
    const bool has_max = option->max < SSPFW_UNLIMITED;
    if ((option->min == 0 && option->max == 0) || (!has_min && !has_max))
        return "";
    if (has_min && has_max && !open_below && !open_above)
        return arena_printf(arena, " from %.15g to %.15g", option->min, option->max);
    const char *lower = arena_printf(arena, " %s %.15g", open_below ? "above" : "of at least", option->min);
    const char *at_most = has_min ? "at most" : "of at most";
    const char *upper = arena_printf(arena, " %s %.15g", open_above ? "below" : at_most, option->max);
    return arena_printf(arena, "%s%s%s", has_min ? lower : "", has_min && has_max ? " and" : "",
                        has_max ? upper : "");
}

const char *option_expectation(struct arena *arena, const sspfw_option *option) {
    const char *choices = names_with_commas(arena, option->choices ? option->choices : "");
    switch (option->type) {
    case SSPFW_BOOL:
        return "true or false";
    case SSPFW_INT:
        return arena_printf(arena, "a whole number%s%s%s", range_text(arena, option),
                            !*choices              ? ""
                            : strchr(choices, ',') ? ", or one of "
                                                   : ", or ",
                            choices);
    case SSPFW_NUMBER:
        return arena_printf(arena, "a number%s", range_text(arena, option));
    case SSPFW_TEXT:
        return "text";
    case SSPFW_PATH:
        return "a path";
    case SSPFW_CHOICE:
        return arena_printf(arena, "one of %s", choices);
    case SSPFW_SECTION:
        return "a section";
    case SSPFW_VARIANT:
        return arena_printf(arena, "one of %s", names_with_commas(arena, table_names(arena, option->fields)));
    case SSPFW_PLUGIN:
        return "a plugin's name or path";
    case SSPFW_ANY:
        return "anything";
    default:
        return "of an unknown type";
    }
}

static const char *shape_text(uint32_t flags) {
    if (flags & SSPFW_LIST)
        return flags & SSPFW_PAIR ? "a list of pairs, each part " : "a list, each item ";
    return flags & SSPFW_PAIR ? "a pair, each part " : "";
}

const char *config_expectation(struct arena *arena, const sspfw_option *option) {
    return arena_printf(arena, "%s%s%s%s",
                        option->flags & SSPFW_NAMED ? "names of your choice, each with " : "",
                        shape_text(option->flags), option_expectation(arena, option),
                        option->flags & SSPFW_MAY_BE_LIST ? ", or a list of them" : "");
}

static void write_line(FILE *stream, int indent, const char *name, const char *text) {
    const int width = NAME_WIDTH - indent;
    fprintf(stream, "%*s%-*s%s%s\n", indent, "", *text ? width : 0, name, *text ? "  " : "", text);
}

/* The `fields` of the options within which a table is described. */
struct enclosing {
    const sspfw_option *fields;
    const struct enclosing *outer;
};

static bool is_enclosing(const struct enclosing *enclosing, const sspfw_option *fields) {
    return enclosing && (enclosing->fields == fields || is_enclosing(enclosing->outer, fields));
}

static void describe_table(FILE *stream, struct arena *arena, const sspfw_option *table, int indent,
                           const struct enclosing *outer) {
    for (const sspfw_option *row = table; row && row->name && indent <= MAX_INDENT; row++) {
        const bool required = row->flags & SSPFW_REQUIRED;
        const bool has_default = row->fallback && !required && strcmp(row->fallback, "{}") != 0;
        const char *details =
            arena_printf(arena, "%s%s%s%s", config_expectation(arena, row), required ? "; required" : "",
                         has_default ? "; default " : "", has_default ? row->fallback : "");
        write_line(stream, indent, row->name, row->help ? row->help : details);
        if (row->help && strcmp(details, "a section") != 0)
            write_line(stream, indent, "", arena_printf(arena, "(%s)", details));
        if (is_enclosing(outer, row->fields))
            continue;
        const struct enclosing enclosing = {row->fields, outer};
        const bool has_fields = row->type == SSPFW_SECTION || row->type == SSPFW_VARIANT;
        const int inner = indent + (row->flags & SSPFW_NAMED ? 4 : 2);
        if (has_fields && row->flags & SSPFW_NAMED)
            write_line(stream, indent + 2, "NAME", "");
        if (row->type == SSPFW_SECTION)
            describe_table(stream, arena, row->fields, inner, &enclosing);
        for (const sspfw_option *type = row->fields; row->type == SSPFW_VARIANT && type && type->name;
             type++) {
            write_line(stream, inner, arena_printf(arena, "type: %s", type->name),
                       type->help ? type->help : "");
            describe_table(stream, arena, type->fields, inner + 2, &enclosing);
        }
    }
}

void config_describe(FILE *stream, const sspfw_option *table) {
    struct arena scratch = {0};
    if (!table || !table->name)
        fputs("  no options\n", stream);
    describe_table(stream, &scratch, table, 2, NULL);
    arena_free(&scratch);
}
