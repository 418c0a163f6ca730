/* sspfw schema */
#include <string.h>

#include "core/base/files.h"
#include "core/cli/cli.h"
#include "core/kit/reference.h"
#include "core/settings/settings.h"
#include "core/sweep/plan.h"

/* The config's keys, with those of `sweep`, which a run leaves unchecked. */
static const sspfw_option *all_keys(struct arena *arena) {
    size_t rows = 0;
    while (settings_table[rows].name)
        rows++;
    sspfw_option *table = arena_alloc(arena, rows + 1, sizeof *table);
    for (size_t i = 0; i < rows; i++) {
        table[i] = settings_table[i];
        if (strcmp(table[i].name, "sweep") == 0) {
            table[i].type = SSPFW_SECTION;
            table[i].fields = sweep_options;
        }
    }
    return table;
}

/* By path, so that none is hidden by a plugin of its name in SSPFW_PLUGIN_PATH. */
static bool open_bundled(struct loader *loader, struct arena *arena, struct error *error) {
    for (const char *const *name = search_names(arena); *name; name++) {
        const char *path = arena_printf(arena, "%s/%s.so", bundled_folder(arena), *name);
        if (path_exists(path) && !loader_open(loader, ANY_KIND, path, error))
            return false;
    }
    return true;
}

int command_schema(struct arguments *arguments, struct error *error) {
    struct loader loader = {0};
    if (!(arguments->given & FLAG_MARKDOWN)) {
        plugins_open_all(&loader, &arguments->arena);
        reference_write_schema(stdout, all_keys(&arguments->arena), loader.plugins);
    } else if (open_bundled(&loader, &arguments->arena, error)) {
        reference_write_markdown(stdout, all_keys(&arguments->arena), loader.plugins);
    }
    loader_close(&loader);
    return error->status;
}
