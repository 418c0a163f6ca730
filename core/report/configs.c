/* Showing a config, and finding where several differ. */
#include "core/report/configs.h"

#include "core/config/config.h"
#include "core/report/rows.h"
#include "core/report/table.h"
#include "core/report/text.h"
#include "core/store/folder.h"

#include <string.h>

enum {
    MOST_KEYS = 10,
    DEEPEST = 2, /* below this, a section is compared as a whole */
    FILE_BYTES = 64 << 20
};

struct differences {
    struct arena *arena;
    const sspfw_value *roots[SERIES_STYLES];
    const char *labels[SERIES_STYLES];
    size_t count;
    const char *keys[MOST_KEYS];
    size_t key_count;
    bool more; /* than MOST_KEYS differ */
};

static const char *read_text(struct arena *arena, const char *folder, struct error *error) {
    const char *path = arena_printf(arena, "%s/" CONFIG_FILE, folder);
    return require_plain_file(path, NULL, error) ? file_read(arena, path, FILE_BYTES, NULL, error) : NULL;
}

bool configs_have_dataset(const char *folder) {
    struct arena arena = {0};
    struct error problem = {0};
    const char *text = read_text(&arena, folder, &problem);
    const sspfw_value *root = text ? config_parse(&arena, text, CONFIG_FILE, &problem) : NULL;
    const sspfw_value *dataset =
        root && root->type == SSPFW_VALUE_SECTION ? config_find(root, "dataset") : NULL;
    const bool found = dataset && dataset->type != SSPFW_VALUE_NULL;
    arena_free(&arena);
    return found;
}

static const char *value_at(const struct differences *found, size_t run, const char *key) {
    const sspfw_value *value = config_find(found->roots[run], key);
    if (!value || value->type == SSPFW_VALUE_NULL)
        return NULL;
    return value->type == SSPFW_VALUE_TEXT ? value->text : config_inline(found->arena, value);
}

static void consider(struct differences *found, const char *key) {
    for (size_t i = 0; i < found->key_count; i++)
        if (strcmp(found->keys[i], key) == 0)
            return;
    const char *first = value_at(found, 0, key);
    for (size_t run = 1; run < found->count; run++) {
        const char *other = value_at(found, run, key);
        if (strcmp(first ? first : "", other ? other : "") == 0)
            continue;
        if (found->key_count < MOST_KEYS)
            found->keys[found->key_count++] = key;
        else
            found->more = true;
        return;
    }
}

static void walk(struct differences *found, const sspfw_value *section, const char *prefix, int depth) {
    for (uint64_t i = 0; i < section->count && !found->more; i++) {
        const sspfw_value *item = section->items[i];
        const char *key = arena_printf(found->arena, "%s%s", prefix, item->name);
        /* A server or a role has sections as a whole config does, two levels further down. */
        const bool holds_named =
            strcmp(key, "servers") == 0 || strcmp(key, "roles") == 0 || strcmp(key, "queues") == 0;
        if (item->type == SSPFW_VALUE_SECTION && depth < DEEPEST)
            walk(found, item, arena_printf(found->arena, "%s.", key), holds_named ? depth - 1 : depth + 1);
        else
            consider(found, key);
    }
}

static void write_differences(struct page *out, const struct run_set *set) {
    struct differences found = {.arena = &out->arena};
    for (size_t i = 0; i < set->count && i < SERIES_STYLES; i++) {
        struct error problem = {0};
        const char *text = read_text(&out->arena, set->runs[i].folder, &problem);
        const sspfw_value *root = text ? config_parse(&out->arena, text, "config.yaml", &problem) : NULL;
        if (root && root->type == SSPFW_VALUE_SECTION) {
            found.labels[found.count] = set->runs[i].label;
            found.roots[found.count++] = root;
        } else {
            page_note(out, "The config of %.100s is missing or damaged.", set->runs[i].label);
        }
    }
    for (size_t run = 0; run < found.count; run++)
        walk(&found, found.roots[run], "", 1);
    if (found.key_count == 0)
        return;
    struct table grid = {.arena = &out->arena};
    for (size_t run = 0; run < found.count; run++) {
        table_text(&grid, "run", found.labels[run]);
        for (size_t i = 0; i < found.key_count; i++)
            table_text(&grid, found.keys[i], value_at(&found, run, found.keys[i]));
        table_end_row(&grid);
    }
    page_note(out, found.more ? "Some of the settings that differ:" : "The settings that differ:");
    table_write_html(out->stream, &grid);
}

void configs_section(struct page *out, const struct run_set *set) {
    fputs("<h2>Config</h2>", out->stream);
    if (set->count > 1) {
        write_differences(out, set);
        page_note(out, "The whole config of %.100s:", set->runs[0].label);
    }
    struct error problem = {0};
    const char *text = read_text(&out->arena, set->runs[0].folder, &problem);
    if (text)
        markup_element(out->stream, "pre", text, CONFIG_BYTES);
    else
        page_note(out, "%s", problem.message);
}
