/* Locks a sweep's folder, and writes and reads sweep.json. */
#include "core/sweep/folder.h"

#include "core/base/files.h"
#include "core/base/log.h"
#include "core/report/json.h"
#include "core/store/folder.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

static const char *const own_files[] = {SWEEP_RECORD, SWEEP_RESULTS, SWEEP_RUNS,
                                        SWEEP_PLOT,   REPORT_FILE,   NULL};
static const char *const *const result_files = own_files + 1;

const char *name_for_file(struct arena *arena, const char *text) {
    char *name = arena_printf(arena, "%.100s", *text ? text : "_");
    for (char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c) && (c == name || !strchr("-.", *c)))
            *c = '_';
    return name;
}

const char *config_as_text(struct arena *arena, const sspfw_value *config) {
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (stream)
        config_write(stream, config);
    if (!stream || fclose(stream) != 0)
        memory_exhausted();
    const char *copy = arena_strdup(arena, text);
    free(text);
    return copy;
}

bool file_remove(const char *path, struct error *error) {
    return unlink(path) == 0 || errno == ENOENT || errno == ENOTDIR ||
           fail(error, "cannot remove %s: %s", path, strerror(errno));
}

/* JSON holds only UTF-8, but a sweep that is named after its config file may have any bytes in its name. */
static json_t *name_as_json(struct arena *arena, const char *name) {
    json_t *text = json_string(name);
    return text ? text : json_string(name_for_file(arena, name));
}

static bool check_owner(struct arena *arena, const char *folder, const char *name, struct error *error) {
    const char *path = arena_printf(arena, "%s/" SWEEP_RECORD, folder);
    if (!path_exists(path)) {
        for (const char *const *file = result_files; *file; file++)
            if (path_exists(arena_printf(arena, "%s/%s", folder, *file)))
                return refuse(error,
                              "%s already has a %s; choose another --out, or pass --force to replace it",
                              folder, *file);
        return true;
    }
    json_t *record = json_file_read(path, error), *our_name = name_as_json(arena, name);
    const bool same = json_equal(json_object_get(record, "name"), our_name);
    if (record && !same)
        refuse(error, "%s holds the sweep `%.100s`; choose another --out, or pass --force to replace it",
               folder, member_text(arena, record, "name", ""));
    json_decref(our_name);
    json_decref(record);
    return same;
}

bool sweep_folder_claim(struct arena *arena, const char *folder, const char *name, bool force, int *lock,
                        struct error *error) {
    if (!folder_make(folder, error))
        return false;
    *lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*lock < 0)
        return fail(error, "cannot open %s: %s", folder, strerror(errno));
    /* On a file system with no locks the sweep goes on without one. */
    if (flock(*lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return refuse(error, "another sweep or run is writing to %s", folder);
    if (path_exists(arena_printf(arena, "%s/" SUMMARY_FILE, folder)))
        return refuse(error, "%s is the folder of a run; choose another --out", folder);
    return force || check_owner(arena, folder, name, error);
}

bool sweep_folder_spares(struct arena *arena, const char *folder, const char *input, struct error *error) {
    for (const char *const *file = own_files; *file; file++)
        if (path_same(input, arena_printf(arena, "%s/%s", folder, *file)))
            return refuse(error, "the results would replace %s, which this sweep reads; choose another --out",
                          input);
    return true;
}

bool sweep_folder_follow(struct arena *arena, int lock, const char **folder, struct error *error) {
    const char *link = arena_printf(arena, "/proc/self/fd/%d", lock);
    char path[PATH_MAX];
    if (path_same(*folder, link))
        return true;
    if (!realpath(link, path))
        return fail(error, "the folder %s was removed during the sweep", *folder);
    log_warning("%s was moved to %s, where the sweep goes on", *folder, path);
    *folder = arena_strdup(arena, path);
    return true;
}

bool sweep_folder_begin(struct arena *arena, const char *folder, const struct sweep_plan *plan,
                        struct error *error) {
    for (const char *const *file = result_files; *file; file++)
        if (!file_remove(arena_printf(arena, "%s/%s", folder, *file), error))
            return false;
    json_t *folders = json_array();
    for (size_t i = 0; i < plan->count; i++)
        json_array_append_new(folders, json_string(plan->combinations[i].folder));
    json_t *record = json_pack("{s:i, s:o, s:s, s:o}", "format", 1, "name", name_as_json(arena, plan->name),
                               "config", config_as_text(arena, plan->config), "folders", folders);
    char *text = json_dumps(record, JSON_INDENT(1));
    json_decref(record);
    if (!text)
        memory_exhausted();
    const bool written = file_write_text(arena_printf(arena, "%s/" SWEEP_RECORD, folder), text, error);
    free(text);
    return written;
}

static bool plan_from_record(struct arena *arena, const json_t *record, const char *path,
                             struct sweep_plan *plan, struct error *error) {
    const char *origin = arena_printf(arena, "the config in %s", path);
    const sspfw_value *config =
        config_parse(arena, member_text(arena, record, "config", "{}"), origin, error);
    if (!config || !plan_read(arena, config, plan, error))
        return false;
    plan->name = member_text(arena, record, "name", "sweep");
    for (size_t i = 0; i < plan->count; i++) {
        const char *name = json_string_value(json_array_get(json_object_get(record, "folders"), i));
        plan->combinations[i].folder = name_for_file(arena, name ? name : "");
        if (!name || strcmp(name, plan->combinations[i].folder) != 0)
            return refuse(error, "%s is damaged: entry %zu of `folders` is not a folder's name", path, i);
    }
    return true;
}

bool sweep_folder_read(struct arena *arena, const char *folder, struct sweep_plan *plan,
                       struct error *error) {
    const char *path = arena_printf(arena, "%s/" SWEEP_RECORD, folder);
    json_t *record = json_file_read(path, error);
    const bool read = record && plan_from_record(arena, record, path, plan, error);
    json_decref(record);
    return read;
}
