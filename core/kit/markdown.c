/* Option tables as the page docs/options.md. A section or a variant has a heading and a table of its own. */
#include "core/kit/reference.h"

#include "core/base/files.h"

#include <ctype.h>
#include <string.h>

/* A section or a variant that a table has linked to. */
struct topic {
    const char *key; /* the dotted key, which is also the heading */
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
static void write_text(const struct page *page, const char *text) {
    for (bool in_code = false; text && *text; text++) {
        in_code ^= *text == '`';
        if (*text == '|' || (!in_code && strchr("*<", *text)))
            fputc('\\', page->stream);
        fputc(*text, page->stream);
    }
}

static void write_cell(const struct page *page, const char *text) {
    fputc(' ', page->stream);
    write_text(page, text);
    fputs(text && *text ? " |" : "|", page->stream);
}

static void write_heading(const struct page *page, const char *marks, const char *title, const char *help) {
    fprintf(page->stream, "\n%s %s\n", marks, title);
    if (!help || !*help)
        return;
    fprintf(page->stream, "\n%c", toupper((unsigned char)*help));
    write_text(page, help + 1);
    fputs(".\n", page->stream);
}

static const char *link_to(struct page *page, const char *text, const char *heading) {
    char *anchor = arena_alloc(&page->arena, strlen(heading) + 1, 1);
    for (char *end = anchor; *heading; heading++)
        if (*heading != '.')
            *end++ = (char)tolower((unsigned char)*heading);
    return arena_printf(&page->arena, "[%s](#%s)", text, anchor);
}

/* Options that share their `fields` share a topic. */
static const struct topic *topic_for(struct page *page, const char *owner, const sspfw_option *option) {
    struct topic **link = &page->topics;
    while (*link && (*link)->option->fields != option->fields)
        link = &(*link)->next;
    if (!*link) {
        *link = arena_alloc(&page->arena, 1, sizeof **link);
        (*link)->option = option;
        (*link)->key = arena_printf(&page->arena, "%s%s%s%s", owner, *owner ? "." : "", option->name,
                                    option->flags & SSPFW_NAMED ? ".NAME" : "");
    }
    return *link;
}

static bool has_kind(const struct page *page, uint32_t kind) {
    const struct plugin *plugin = page->plugins;
    while (plugin && plugin->kind != kind)
        plugin = plugin->next;
    return plugin != NULL;
}

/* Writes the four cells of an option's row. */
static void write_option(struct page *page, const char *owner, const sspfw_option *option) {
    const char *name = arena_printf(&page->arena, "`%s`", option->name);
    if ((option->type == SSPFW_SECTION || option->type == SSPFW_VARIANT) && option->fields)
        name = link_to(page, name, topic_for(page, owner, option)->key);
    else if (option->type == SSPFW_PLUGIN && has_kind(page, option->kind))
        name = link_to(page, name, kind_titles[option->kind]);
    const bool has_default = option->fallback && strcmp(option->fallback, "{}") != 0;
    write_cell(page, name);
    write_cell(page, option->help);
    write_cell(page, config_expectation(&page->arena, option));
    write_cell(page, option->flags & SSPFW_REQUIRED ? "required"
                     : has_default                  ? arena_printf(&page->arena, "`%s`", option->fallback)
                                                    : "");
    fputc('\n', page->stream);
}

static void write_section(struct page *page, const char *key, const sspfw_option *table) {
    if (!table || !table->name) {
        fputs("\nIt has no options.\n", page->stream);
        return;
    }
    fputs("\n| key | meaning | value | default |\n|---|---|---|---|\n", page->stream);
    for (; table->name; table++) {
        fputc('|', page->stream);
        write_option(page, key, table);
    }
}

static void write_variant(struct page *page, const char *key, const sspfw_option *types) {
    fputs("\n| `type` | key | meaning | value | default |\n|---|---|---|---|---|\n", page->stream);
    for (const sspfw_option *type = types; type->name; type++) {
        const sspfw_option *same = types;
        while (same->fields != type->fields)
            same++;
        const bool repeats = same != type && type->fields && type->fields->name;
        fprintf(page->stream, "| `%s` |", type->name);
        write_cell(page, repeats ? arena_printf(&page->arena, "as for `%s`", same->name) : "");
        write_cell(page, type->help);
        fputs(" | |\n", page->stream);
        for (const sspfw_option *row = type->fields; !repeats && row && row->name; row++) {
            fputs("| |", page->stream);
            write_option(page, key, row);
        }
    }
}

/* Writes a table, and then the tables of the sections and variants that it links to. */
static void write_tables(struct page *page, const char *key, const sspfw_option *table, const char *marks) {
    page->topics = NULL;
    write_section(page, key, table);
    for (const struct topic *topic = page->topics; topic; topic = topic->next) {
        write_heading(page, marks, topic->key, NULL);
        (topic->option->type == SSPFW_VARIANT ? write_variant : write_section)(page, topic->key,
                                                                               topic->option->fields);
    }
}

void reference_write_markdown(FILE *stream, const sspfw_option *table, const struct plugin *plugins) {
    struct page page = {.stream = stream, .plugins = plugins};
    fputs("# Options\n\n"
          "Every key of a [config](config.md), and every option of the bundled plugins. `sspfw schema "
          "--markdown`\n"
          "prints this page from the tables that check a config.\n",
          stream);
    write_heading(&page, "##", "The config", NULL);
    write_tables(&page, "", table, "###");
    for (uint32_t kind = SSPFW_KIND_MODEL; kind <= SSPFW_KIND_WORKER; kind++) {
        if (has_kind(&page, kind))
            write_heading(&page, "##", kind_titles[kind], NULL);
        for (const struct plugin *plugin = plugins; plugin; plugin = plugin->next) {
            if (plugin->kind != kind)
                continue;
            const char *name = path_stem(&page.arena, plugin->path);
            write_heading(&page, "###", name, plugin->help);
            write_tables(&page, name, plugin->options, "####");
        }
    }
    arena_free(&page.arena);
}
