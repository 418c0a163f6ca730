/* Making, locking and reading a run folder. */
#include "core/store/folder.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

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

bool folder_open(struct run_folder *folder, const char *wanted, const char *name, struct error *error) {
    *folder = (struct run_folder){.path = wanted, .descriptor = -1};
    if (!(wanted ? folder_make(wanted, error) : make_new(folder, name, error)))
        return false;
    folder->descriptor = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder->descriptor >= 0 || fail(error, "cannot open %s: %s", folder->path, strerror(errno));
}

/* Some network file systems have no locks. The run then goes on without one. */
bool folder_lock(struct run_folder *folder, struct error *error) {
    return flock(folder->descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
           refuse(error, "another run is writing to %s", folder->path);
}

const char *folder_current_path(struct run_folder *folder) {
    const char *link = arena_printf(&folder->arena, "/proc/self/fd/%d", folder->descriptor);
    char *path = path_same(link, folder->path) ? NULL : realpath(link, NULL);
    if (path)
        folder->path = arena_strdup(&folder->arena, path);
    free(path);
    return folder->path;
}

struct file_location folder_file(struct run_folder *folder, const char *name) {
    return (struct file_location){folder->descriptor, name,
                                  arena_printf(&folder->arena, "%s/%s", folder->path, name)};
}

const char *folder_weights_name(struct run_folder *folder, const char *server) {
    return arena_printf(&folder->arena, "%s.safetensors", server);
}

bool folder_has(const struct run_folder *folder, const char *name) {
    struct stat status;
    return fstatat(folder->descriptor, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

json_t *folder_read_json(struct run_folder *folder, const char *name) {
    struct arena scratch = {0};
    size_t size = 0;
    const char *text =
        file_read_at(&scratch, folder_file(folder, name), memory_installed(), &size, &(struct error){0});
    json_t *json = text ? json_loadb(text, size, 0, NULL) : NULL;
    arena_free(&scratch);
    return json;
}

bool folder_remove(const struct run_folder *folder, const char *name, struct error *error) {
    return unlinkat(folder->descriptor, name, 0) == 0 || errno == ENOENT ||
           fail(error, "cannot remove %s/%s: %s", folder->path, name, strerror(errno));
}

void folder_close(struct run_folder *folder) {
    if (folder->path && folder->descriptor >= 0)
        close(folder->descriptor);
    arena_free(&folder->arena);
    *folder = (struct run_folder){0};
}
