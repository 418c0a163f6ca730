/* Shows a run's config, and the settings in which several runs differ. */
#include "core/report/sections.h"

#include "core/report/table.h"
#include "core/report/text.h"

#include <string.h>

enum {
    MAX_KEYS = 10,
    MAX_DEPTH = 2 /* a section nested deeper is compared as a whole */
};

struct differences {
    struct arena *arena;
    const sspfw_value *roots[SERIES_STYLES];
    const char *labels[SERIES_STYLES];
    size_t count;
    struct name_list keys; /* the dotted keys whose values differ */
};

static const char *value_at(const struct differences *differences, size_t run, const char *key) {
    const sspfw_value *value = config_find(differences->roots[run], key);
    if (!value || value->type == SSPFW_VALUE_NULL)
        return NULL;
    return value->type == SSPFW_VALUE_TEXT ? value->text : config_inline(differences->arena, value);
}

static void compare_key(struct differences *differences, const char *key) {
    const char *first = value_at(differences, 0, key);
    for (size_t run = 1; run < differences->count; run++) {
        const char *other = value_at(differences, run, key);
        if (strcmp(first ? first : "", other ? other : "") != 0)
            name_list_add(&differences->keys, key, MAX_KEYS);
    }
}

static void compare_section(struct differences *differences, const sspfw_value *section, const char *prefix,
                            int depth) {
    for (uint64_t i = 0; i < section->count && !differences->keys.truncated; i++) {
        const sspfw_value *item = section->items[i];
        const char *key = arena_printf(differences->arena, "%s%s", prefix, item->name);
        /* The name of a server, role or queue does not count towards the depth. */
        const bool holds_named =
            strcmp(key, "servers") == 0 || strcmp(key, "roles") == 0 || strcmp(key, "queues") == 0;
        if (item->type == SSPFW_VALUE_SECTION && depth < MAX_DEPTH)
            compare_section(differences, item, arena_printf(differences->arena, "%s.", key),
                            holds_named ? depth - 1 : depth + 1);
        else
            compare_key(differences, key);
    }
}

static void write_differences(struct page *page, const struct run_set *set) {
    struct differences differences = {.arena = &page->arena};
    for (size_t i = 0; i < set->count && i < SERIES_STYLES; i++) {
        const sspfw_value *root = run_config_read(&page->arena, set->runs[i].folder);
        if (root) {
            differences.labels[differences.count] = set->runs[i].label;
            differences.roots[differences.count++] = root;
        } else {
            page_note(page, "The config of %.100s is missing or damaged.", set->runs[i].label);
        }
    }
    for (size_t run = 0; run < differences.count; run++)
        compare_section(&differences, differences.roots[run], "", 1);
    if (differences.keys.count == 0)
        return;
    struct table table = {.arena = &page->arena};
    for (size_t run = 0; run < differences.count; run++) {
        table_text(&table, "run", differences.labels[run]);
        for (size_t i = 0; i < differences.keys.count; i++)
            table_text(&table, differences.keys.names[i],
                       value_at(&differences, run, differences.keys.names[i]));
        table_end_row(&table);
    }
    page_note(page,
              differences.keys.truncated ? "Some of the settings that differ:" : "The settings that differ:");
    table_write_html(page->stream, &table);
}

void config_section_write(struct page *page, const struct run_set *set) {
    fputs("<h2>Config</h2>", page->stream);
    if (set->count > 1) {
        write_differences(page, set);
        page_note(page, "The whole config of %.100s:", set->runs[0].label);
    }
    struct error error = {0};
    const char *text = run_config_text(&page->arena, set->runs[0].folder, &error);
    if (text)
        page_element(page, "pre", text, CONFIG_BYTES);
    else
        page_note(page, "%s", error.message);
}
