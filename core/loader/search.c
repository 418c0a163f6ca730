/* Where plugins are looked for. Never in the working directory: a plugin is native code. */
#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/files.h"
#include "core/loader/loader.h"

struct name_list {
    const char **items;
    uint64_t count, capacity;
};

/* Keeps a NULL after the last item. */
static void append(struct arena *arena, struct name_list *list, const char *item) {
    list->items = arena_grow(arena, list->items, &list->capacity, list->count + 2, sizeof *list->items);
    if (item)
        list->items[list->count++] = item;
}

/* The folder that is to `programs` what INSTALLED_PLUGINS is to INSTALLED_PROGRAMS. */
static const char *moved_folder(struct arena *arena, const char *programs) {
    const char *plugins = INSTALLED_PLUGINS;
    for (const char *prefix = INSTALLED_PROGRAMS; strlen(prefix) > 1; prefix = path_parent(arena, prefix)) {
        const size_t length = strlen(prefix);
        if (strncmp(plugins, prefix, length) == 0 && plugins[length] == '/')
            return path_absolute(arena, programs, plugins + length + 1);
        programs = path_parent(arena, programs);
    }
    return path_absolute(arena, programs, plugins + 1);
}

/* `plugins` beside the program in a build tree, else where `make install` put them. A folder of that name
 * beside an installed program may well be another program's. */
const char *bundled_folder(struct arena *arena) {
    const char *program = program_path(arena);
    if (!*program)
        return INSTALLED_PLUGINS;
    const char *folder = path_parent(arena, program);
    if (path_exists(arena_printf(arena, "%s/plugins/linear.so", folder)))
        return arena_printf(arena, "%s/plugins", folder);
    const char *moved = moved_folder(arena, folder);
    return path_exists(moved) ? moved : INSTALLED_PLUGINS;
}

const char *const *search_folders(struct arena *arena) {
    struct name_list folders = {0};
    const char *setting = getenv("SSPFW_PLUGIN_PATH");
    char *rest = NULL;
    for (const char *folder = strtok_r(arena_strdup(arena, setting ? setting : ""), ":", &rest); folder;
         folder = strtok_r(NULL, ":", &rest))
        append(arena, &folders, path_absolute(arena, NULL, folder));
    append(arena, &folders, bundled_folder(arena));
    return folders.items;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

const char *const *search_names(struct arena *arena) {
    struct name_list names = {0};
    append(arena, &names, NULL);
    for (const char *const *folder = search_folders(arena); *folder; folder++) {
        DIR *listing = opendir(*folder);
        if (!listing)
            continue;
        for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
            const char *dot = strrchr(entry->d_name, '.');
            if (dot && dot != entry->d_name && strcmp(dot, ".so") == 0)
                append(arena, &names, path_stem(arena, entry->d_name));
        }
        closedir(listing);
    }
    qsort(names.items, names.count, sizeof *names.items, compare_names);
    uint64_t unique = 0;
    for (uint64_t i = 0; i < names.count; i++)
        if (unique == 0 || strcmp(names.items[unique - 1], names.items[i]) != 0)
            names.items[unique++] = names.items[i];
    names.items[unique] = NULL;
    return names.items;
}
