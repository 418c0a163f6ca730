/* Showing a config, and finding where several differ. */
#include "core/report/configs.h"

#include "core/config/config.h"
#include "core/report/rows.h"
#include "core/report/table.h"
#include "core/report/text.h"
#include "core/store/folder.h"

#include <string.h>

enum {
    MAX_KEYS = 10,
    MAX_DEPTH = 2, /* below this, a section is compared as a whole */
    FILE_BYTES = 64 << 20
};

struct differences {
    struct arena *arena;
    const sspfw_value *roots[SERIES_STYLES];
    const char *labels[SERIES_STYLES];
    size_t count;
    const char *keys[MAX_KEYS];
    size_t key_count;
    bool truncated; /* than MOST_KEYS differ */
};

static const char *read_text(struct arena *arena, const char *folder, struct error *error) {
    const char *path = arena_printf(arena, "%s/" CONFIG_FILE, folder);
    return require_regular_file(path, NULL, error) ? file_read(arena, path, FILE_BYTES, NULL, error) : NULL;
}

bool configs_have_dataset(const char *folder) {
    struct arena arena = {0};
    struct error local_error = {0};
    const char *text = read_text(&arena, folder, &local_error);
    const sspfw_value *root = text ? config_parse(&arena, text, CONFIG_FILE, &local_error) : NULL;
    const sspfw_value *dataset =
        root && root->type == SSPFW_VALUE_SECTION ? config_find(root, "dataset") : NULL;
    const bool found = dataset && dataset->type != SSPFW_VALUE_NULL;
    arena_free(&arena);
    return found;
}

static const char *value_at(const struct differences *differences, size_t run, const char *key) {
    const sspfw_value *value = config_find(differences->roots[run], key);
    if (!value || value->type == SSPFW_VALUE_NULL)
        return NULL;
    return value->type == SSPFW_VALUE_TEXT ? value->text : config_inline(differences->arena, value);
}

static void compare_key(struct differences *differences, const char *key) {
    for (size_t i = 0; i < differences->key_count; i++)
        if (strcmp(differences->keys[i], key) == 0)
            return;
    const char *first = value_at(differences, 0, key);
    for (size_t run = 1; run < differences->count; run++) {
        const char *other = value_at(differences, run, key);
        if (strcmp(first ? first : "", other ? other : "") == 0)
            continue;
        if (differences->key_count < MAX_KEYS)
            differences->keys[differences->key_count++] = key;
        else
            differences->truncated = true;
        return;
    }
}

static void compare_section(struct differences *differences, const sspfw_value *section, const char *prefix,
                            int depth) {
    for (uint64_t i = 0; i < section->count && !differences->truncated; i++) {
        const sspfw_value *item = section->items[i];
        const char *key = arena_printf(differences->arena, "%s%s", prefix, item->name);
        /* A server or a role has sections as a whole config does, two levels further down. */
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
        struct error local_error = {0};
        const char *text = read_text(&page->arena, set->runs[i].folder, &local_error);
        const sspfw_value *root = text ? config_parse(&page->arena, text, "config.yaml", &local_error) : NULL;
        if (root && root->type == SSPFW_VALUE_SECTION) {
            differences.labels[differences.count] = set->runs[i].label;
            differences.roots[differences.count++] = root;
        } else {
            page_note(page, "The config of %.100s is missing or damaged.", set->runs[i].label);
        }
    }
    for (size_t run = 0; run < differences.count; run++)
        compare_section(&differences, differences.roots[run], "", 1);
    if (differences.key_count == 0)
        return;
    struct table table = {.arena = &page->arena};
    for (size_t run = 0; run < differences.count; run++) {
        table_text(&table, "run", differences.labels[run]);
        for (size_t i = 0; i < differences.key_count; i++)
            table_text(&table, differences.keys[i], value_at(&differences, run, differences.keys[i]));
        table_end_row(&table);
    }
    page_note(page,
              differences.truncated ? "Some of the settings that differ:" : "The settings that differ:");
    table_write_html(page->stream, &table);
}

void config_section_write(struct page *page, const struct run_set *set) {
    fputs("<h2>Config</h2>", page->stream);
    if (set->count > 1) {
        write_differences(page, set);
        page_note(page, "The whole config of %.100s:", set->runs[0].label);
    }
    struct error local_error = {0};
    const char *text = read_text(&page->arena, set->runs[0].folder, &local_error);
    if (text)
        markup_element(page->stream, "pre", text, CONFIG_BYTES);
    else
        page_note(page, "%s", local_error.message);
}
