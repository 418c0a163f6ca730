/* Locking a sweep's folder, and writing and reading sweep.json. */
#include "core/sweep/folder.h"

#include "core/base/files.h"
#include "core/report/document.h"
#include "core/store/folder.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

static const char *const published[] = {SWEEP_RESULTS, SWEEP_RUNS, SWEEP_PLOT, REPORT_FILE, NULL};

const char *name_for_file(arena *memory, const char *text) {
    char *name = arena_format(memory, "%.100s", *text ? text : "_");
    for (char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c) && (c == name || !strchr("-.", *c)))
            *c = '_';
    return name;
}

const char *config_as_text(arena *memory, const sspfw_value *config) {
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (stream)
        config_write(stream, config);
    if (!stream || fclose(stream) != 0)
        memory_exhausted();
    const char *copy = arena_copy(memory, text);
    free(text);
    return copy;
}

bool file_remove(const char *path, failure *error) {
    return unlink(path) == 0 || errno == ENOENT || errno == ENOTDIR ||
           fail(error, "cannot remove %s: %s", path, strerror(errno));
}

bool file_write_text(const char *path, const char *text, failure *error) {
    output file;
    if (!output_open(&file, path, true, error))
        return false;
    fputs(text, file.stream);
    return output_close(&file, error);
}

/* JSON holds only UTF-8, and a name that comes from a file's may be anything. */
static json_t *name_as_json(arena *memory, const char *name) {
    json_t *text = json_string(name);
    return text ? text : json_string(name_for_file(memory, name));
}

static bool check_owner(arena *memory, const char *folder, const char *name, failure *error) {
    const char *path = arena_format(memory, "%s/" SWEEP_RECORD, folder);
    if (!path_exists(path)) {
        for (const char *const *file = published; *file; file++)
            if (path_exists(arena_format(memory, "%s/%s", folder, *file)))
                return refuse(error,
                              "%s already has a %s; choose another --out, or pass --force to replace it",
                              folder, *file);
        return true;
    }
    json_t *record = document_read(path, error), *ours = name_as_json(memory, name);
    const bool same = json_equal(json_object_get(record, "name"), ours);
    if (record && !same)
        refuse(error, "%s holds the sweep `%.100s`; choose another --out, or pass --force to replace it",
               folder, document_text(memory, record, "name", ""));
    json_decref(ours);
    json_decref(record);
    return same;
}

bool sweep_folder_claim(arena *memory, const char *folder, const char *name, bool force, int *lock,
                        failure *error) {
    if (!folder_make(folder, error))
        return false;
    *lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*lock < 0)
        return fail(error, "cannot open %s: %s", folder, strerror(errno));
    /* On a file system with no locks the sweep goes on without one. */
    if (flock(*lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return refuse(error, "another sweep or run is writing to %s", folder);
    if (path_exists(arena_format(memory, "%s/" SUMMARY_FILE, folder)))
        return refuse(error, "%s is the folder of a run; choose another --out", folder);
    return force || check_owner(memory, folder, name, error);
}

bool sweep_folder_begin(arena *memory, const char *folder, const sweep_plan *plan, failure *error) {
    for (const char *const *file = published; *file; file++)
        if (!file_remove(arena_format(memory, "%s/%s", folder, *file), error))
            return false;
    json_t *folders = json_array();
    for (size_t i = 0; i < plan->count; i++)
        json_array_append_new(folders, json_string(plan->combinations[i].folder));
    json_t *record = json_pack("{s:i, s:o, s:s, s:o}", "format", 1, "name", name_as_json(memory, plan->name),
                               "config", config_as_text(memory, plan->config), "folders", folders);
    char *text = json_dumps(record, JSON_INDENT(1));
    json_decref(record);
    if (!text)
        memory_exhausted();
    const bool written = file_write_text(arena_format(memory, "%s/" SWEEP_RECORD, folder), text, error);
    free(text);
    return written;
}

static bool plan_from_record(arena *memory, const json_t *record, const char *path, sweep_plan *plan,
                             failure *error) {
    const char *origin = arena_format(memory, "the config in %s", path);
    const sspfw_value *config =
        config_parse(memory, document_text(memory, record, "config", "{}"), origin, error);
    if (!config || !plan_read(memory, config, plan, error))
        return false;
    plan->name = document_text(memory, record, "name", "sweep");
    for (size_t i = 0; i < plan->count; i++) {
        const char *name = json_string_value(json_array_get(json_object_get(record, "folders"), i));
        plan->combinations[i].folder = name_for_file(memory, name ? name : "");
        if (!name || strcmp(name, plan->combinations[i].folder) != 0)
            return refuse(error, "%s is damaged: entry %zu of `folders` is not a folder's name", path, i);
    }
    return true;
}

bool sweep_folder_read(arena *memory, const char *folder, sweep_plan *plan, failure *error) {
    const char *path = arena_format(memory, "%s/" SWEEP_RECORD, folder);
    json_t *record = document_read(path, error);
    const bool read = record && plan_from_record(memory, record, path, plan, error);
    json_decref(record);
    return read;
}
