/* Option tables as the page docs/options.md. A section or a variant has a heading and a table of its own. */
#include "core/kit/reference.h"

#include "core/base/files.h"

#include <ctype.h>
#include <string.h>

/* A section or a variant that a table has linked to. */
struct topic {
    const char *key; /* dotted */
    const sspfw_option *option;
    struct topic *next;
};

struct page {
    FILE *stream;
    struct arena arena;
    const struct plugin *plugins;
    struct topic *topics;
};

static const char *const kind_titles[] = {
    [SSPFW_KIND_MODEL] = "Models",    [SSPFW_KIND_DATASET] = "Datasets",
    [SSPFW_KIND_POLICY] = "Policies", [SSPFW_KIND_OPTIMIZER] = "Optimizers",
    [SSPFW_KIND_WORKER] = "Workers",
};

/* `text` may be NULL. Outside code, a `*` or a `<` would be markup. */
static void write_text(const struct page *out, const char *text) {
    for (bool in_code = false; text && *text; text++) {
        in_code ^= *text == '`';
        if (*text == '|' || (!in_code && strchr("*<", *text)))
            fputc('\\', out->stream);
        fputc(*text, out->stream);
    }
}

static void write_cell(const struct page *out, const char *text) {
    fputc(' ', out->stream);
    write_text(out, text);
    fputs(text && *text ? " |" : "|", out->stream);
}

static void write_heading(const struct page *out, const char *marks, const char *title, const char *help) {
    fprintf(out->stream, "\n%s %s\n", marks, title);
    if (!help || !*help)
        return;
    fprintf(out->stream, "\n%c", toupper((unsigned char)*help));
    write_text(out, help + 1);
    fputs(".\n", out->stream);
}

static const char *link_to(struct page *out, const char *text, const char *heading) {
    char *anchor = arena_alloc(&out->arena, strlen(heading) + 1, 1);
    for (char *end = anchor; *heading; heading++)
        if (*heading != '.')
            *end++ = (char)tolower((unsigned char)*heading);
    return arena_printf(&out->arena, "[%s](#%s)", text, anchor);
}

/* Options that share their `fields` share a topic. */
static const struct topic *topic_for(struct page *out, const char *owner, const sspfw_option *option) {
    struct topic **place = &out->topics;
    while (*place && (*place)->option->fields != option->fields)
        place = &(*place)->next;
    if (!*place) {
        *place = arena_alloc(&out->arena, 1, sizeof **place);
        (*place)->option = option;
        (*place)->key = arena_printf(&out->arena, "%s%s%s%s", owner, *owner ? "." : "", option->name,
                                     option->flags & SSPFW_NAMED ? ".NAME" : "");
    }
    return *place;
}

static bool has_kind(const struct page *out, uint32_t kind) {
    const struct plugin *found = out->plugins;
    while (found && found->kind != kind)
        found = found->next;
    return found != NULL;
}

/* The four cells of an option. */
static void write_option(struct page *out, const char *owner, const sspfw_option *option) {
    const char *name = arena_printf(&out->arena, "`%s`", option->name);
    if ((option->type == SSPFW_SECTION || option->type == SSPFW_VARIANT) && option->fields)
        name = link_to(out, name, topic_for(out, owner, option)->key);
    else if (option->type == SSPFW_PLUGIN && has_kind(out, option->kind))
        name = link_to(out, name, kind_titles[option->kind]);
    const bool has_default = option->fallback && strcmp(option->fallback, "{}") != 0;
    write_cell(out, name);
    write_cell(out, option->help);
    write_cell(out, config_expectation(&out->arena, option));
    write_cell(out, option->flags & SSPFW_REQUIRED ? "required"
                    : has_default                  ? arena_printf(&out->arena, "`%s`", option->fallback)
                                                   : "");
    fputc('\n', out->stream);
}

static void write_section(struct page *out, const char *key, const sspfw_option *table) {
    if (!table || !table->name) {
        fputs("\nIt has no options.\n", out->stream);
        return;
    }
    fputs("\n| key | meaning | value | default |\n|---|---|---|---|\n", out->stream);
    for (; table->name; table++) {
        fputc('|', out->stream);
        write_option(out, key, table);
    }
}

static void write_variant(struct page *out, const char *key, const sspfw_option *types) {
    fputs("\n| `type` | key | meaning | value | default |\n|---|---|---|---|---|\n", out->stream);
    for (const sspfw_option *type = types; type->name; type++) {
        const sspfw_option *same = types;
        while (same->fields != type->fields)
            same++;
        const bool repeats = same != type && type->fields && type->fields->name;
        fprintf(out->stream, "| `%s` |", type->name);
        write_cell(out, repeats ? arena_printf(&out->arena, "as for `%s`", same->name) : "");
        write_cell(out, type->help);
        fputs(" | |\n", out->stream);
        for (const sspfw_option *row = type->fields; !repeats && row && row->name; row++) {
            fputs("| |", out->stream);
            write_option(out, key, row);
        }
    }
}

/* A table, and then all that it leads to. */
static void write_tables(struct page *out, const char *key, const sspfw_option *table, const char *marks) {
    out->topics = NULL;
    write_section(out, key, table);
    for (const struct topic *each = out->topics; each; each = each->next) {
        write_heading(out, marks, each->key, NULL);
        (each->option->type == SSPFW_VARIANT ? write_variant : write_section)(out, each->key,
                                                                              each->option->fields);
    }
}

void reference_write_markdown(FILE *stream, const sspfw_option *table, const struct plugin *plugins) {
    struct page out = {.stream = stream, .plugins = plugins};
    fputs("# Options\n\n"
          "Every key of a [config](config.md), and every option of the bundled plugins. `sspfw schema "
          "--markdown`\n"
          "prints this page from the tables that check a config.\n",
          stream);
    write_heading(&out, "##", "The config", NULL);
    write_tables(&out, "", table, "###");
    for (uint32_t kind = SSPFW_KIND_MODEL; kind <= SSPFW_KIND_WORKER; kind++) {
        if (has_kind(&out, kind))
            write_heading(&out, "##", kind_titles[kind], NULL);
        for (const struct plugin *each = plugins; each; each = each->next) {
            if (each->kind != kind)
                continue;
            const char *name = path_stem(&out.arena, each->path);
            write_heading(&out, "###", name, each->help);
            write_tables(&out, name, each->options, "####");
        }
    }
    arena_free(&out.arena);
}
