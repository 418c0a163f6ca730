/* Claiming a run folder. */
#include "core/store/folder.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/files.h"

/* In the order of their removal, so that a folder which is half cleared looks neither finished nor resumable.
 */
static const char *const results[] = {SUMMARY_FILE,    REPORT_FILE,  PREVIOUS_CHECKPOINT_FILE,
                                      CHECKPOINT_FILE, WEIGHTS_FILE, METRICS_FILE,
                                      TRACE_FILE,      EVENTS_FILE,  CONFIG_FILE};
enum {
    FINAL_RESULTS = 2
};

const char *folder_file(struct run_folder *folder, const char *name) {
    return arena_printf(&folder->arena, "%s/%s", folder->path, name);
}

const char *folder_weights(struct run_folder *folder, const char *server) {
    return arena_printf(&folder->arena, "%s/%s.safetensors", folder->path, server);
}

/* runs/NAME, runs/NAME-2 ... The name is the user's text, and must not lead out of runs/. */
static bool make_new(struct run_folder *folder, const char *name, struct error *error) {
    char *safe = arena_printf(&folder->arena, "%.100s", *name ? name : "run");
    for (char *c = safe; *c; c++)
        if (!isalnum((unsigned char)*c) && (unsigned char)*c < 0x80 && (c == safe || !strchr("-.", *c)))
            *c = '_';
    if (!folder_make("runs", error))
        return false;
    folder->path = arena_printf(&folder->arena, "runs/%s", safe);
    for (unsigned number = 2; mkdir(folder->path, 0777) != 0; number++) {
        if (errno != EEXIST)
            return fail(error, "cannot make the folder %s: %s", folder->path, strerror(errno));
        folder->path = arena_printf(&folder->arena, "runs/%s-%u", safe, number);
    }
    return true;
}

bool folder_lock(struct run_folder *folder, const char *wanted, const char *name, struct error *error) {
    *folder = (struct run_folder){.path = wanted, .lock = -1};
    if (!(wanted ? folder_make(wanted, error) : make_new(folder, name, error)))
        return false;
    folder->lock = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->lock < 0)
        return fail(error, "cannot open %s: %s", folder->path, strerror(errno));
    /* Some network file systems have no locks. The run then goes on without one. */
    if (flock(folder->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return refuse(error, "another run is writing to %s", folder->path);
    return true;
}

static bool remove_result(struct run_folder *folder, const char *path, bool force, struct error *error) {
    if (!path_exists(path))
        return true;
    if (!force)
        return refuse(error, "%s already has %s; choose another --out, or pass --force to replace it%s",
                      folder->path, strrchr(path, '/') + 1,
                      path_exists(folder_file(folder, CHECKPOINT_FILE))
                          ? ". `sspfw run` with --resume goes on from its checkpoint"
                          : "");
    return unlink(path) == 0 || fail(error, "cannot remove %s: %s", path, strerror(errno));
}

static bool remove_results(struct run_folder *folder, size_t count, bool force, struct error *error) {
    for (size_t i = 0; i < count; i++)
        if (!remove_result(folder, folder_file(folder, results[i]), force, error))
            return false;
    return true;
}

bool folder_clear_weights(struct run_folder *folder, const char *server, bool force, struct error *error) {
    return remove_result(folder, folder_weights(folder, server), force, error);
}

static bool remove_listed_weights(struct run_folder *folder, struct error *error) {
    json_t *summary = json_load_file(folder_file(folder, SUMMARY_FILE), 0, NULL), *unused = NULL;
    json_t *servers = json_object_get(summary, "servers");
    const char *name = NULL;
    bool removed = true;
    json_object_foreach(servers, name, unused) {
        removed = removed && (strchr(name, '/') || folder_clear_weights(folder, name, true, error));
    }
    json_decref(summary);
    return removed;
}

bool folder_clear(struct run_folder *folder, bool force, struct error *error) {
    return (!force || remove_listed_weights(folder, error)) &&
           remove_results(folder, sizeof results / sizeof *results, force, error);
}

bool folder_reopen(struct run_folder *folder, struct error *error) {
    return remove_results(folder, FINAL_RESULTS, true, error);
}

bool folder_open(struct run_folder *folder, const char *wanted, const char *name, bool force,
                 struct error *error) {
    return folder_lock(folder, wanted, name, error) && folder_clear(folder, force, error);
}

void folder_close(struct run_folder *folder) {
    if (folder->path && folder->lock >= 0)
        close(folder->lock);
    arena_free(&folder->arena);
    *folder = (struct run_folder){0};
}
