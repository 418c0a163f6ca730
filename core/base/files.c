/* Paths and files. */
#include "core/base/files.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *path_absolute(struct arena *arena, const char *base, const char *path) {
    if (path[0] == '/')
        return arena_strdup(arena, path);
    char here[PATH_MAX];
    if (!getcwd(here, sizeof here))
        memcpy(here, ".", 2);
    const char *folder = !base ? here : base[0] == '/' ? base : arena_printf(arena, "%s/%s", here, base);
    char *joined = arena_printf(arena, "%s/%s", strcmp(folder, "/") == 0 ? "" : folder, path);
    /* Only `.` is dropped: what `..` means depends on links. */
    for (char *dot = strstr(joined, "/./"); dot; dot = strstr(dot, "/./"))
        memmove(dot, dot + 2, strlen(dot + 2) + 1);
    const size_t length = strlen(joined);
    if (length > 2 && strcmp(joined + length - 2, "/.") == 0)
        joined[length - 2] = '\0';
    return joined;
}

char *path_parent(struct arena *arena, const char *path) {
    const char *slash = strrchr(path, '/');
    if (!slash)
        return arena_strdup(arena, ".");
    return arena_printf(arena, "%.*s", slash == path ? 1 : (int)(slash - path), path);
}

char *path_stem(struct arena *arena, const char *path) {
    const char *slash = strrchr(path, '/');
    char *stem = arena_strdup(arena, slash ? slash + 1 : path);
    char *dot = strrchr(stem, '.');
    if (dot && dot != stem)
        *dot = '\0';
    return stem;
}

char *program_path(struct arena *arena) {
    char path[PATH_MAX] = "";
    return arena_strdup(arena, readlink("/proc/self/exe", path, sizeof path - 1) > 0 ? path : "");
}

bool path_exists(const char *path) {
    return access(path, F_OK) == 0;
}

bool path_same(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool folder_make(const char *path, struct error *error) {
    char partial[PATH_MAX];
    const size_t length = strlen(path);
    if (length == 0 || length >= sizeof partial)
        return refuse(error, "cannot make the folder `%.200s`: its name is empty or too long", path);
    for (size_t end = 1; end <= length; end++) {
        if (end < length && path[end] != '/')
            continue;
        memcpy(partial, path, end);
        partial[end] = '\0';
        if (mkdir(partial, 0777) != 0 && errno != EEXIST)
            return fail(error, "cannot make the folder %s: %s", partial, strerror(errno));
    }
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return refuse(error, "%s is not a folder", path);
    return true;
}

static FILE *open_stream(int folder, const char *name, int flags, mode_t permissions, const char *mode) {
    const int descriptor = openat(folder, name, flags | O_CLOEXEC, permissions);
    FILE *stream = descriptor < 0 ? NULL : fdopen(descriptor, mode);
    if (descriptor >= 0 && !stream)
        memory_exhausted();
    return stream;
}

char *file_read(struct arena *arena, const char *path, size_t limit, size_t *size, struct error *error) {
    return file_read_at(arena, file_at(path), limit, size, error);
}

char *file_read_at(struct arena *arena, struct file_location location, size_t limit, size_t *size,
                   struct error *error) {
    const char *path = location.path;
    FILE *stream = open_stream(location.folder, location.name, O_RDONLY, 0, "rb");
    if (!stream) {
        refuse(error, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    char *bytes = NULL;
    uint64_t capacity = 0;
    size_t length = 0;
    struct stat status;
    const size_t expected =
        fstat(fileno(stream), &status) == 0 && (size_t)status.st_size <= limit ? (size_t)status.st_size : 0;
    while (length <= limit && !feof(stream) && !ferror(stream)) {
        bytes = arena_grow(arena, bytes, &capacity, (length > expected ? length : expected) + 4096, 1);
        length += fread(bytes + length, 1, capacity - length - 1, stream);
    }
    const int problem = ferror(stream) ? errno : 0;
    fclose(stream);
    if (problem)
        refuse(error, "cannot read %s: %s", path, strerror(problem));
    else if (length > limit)
        refuse(error, "%s is larger than the limit of %zu bytes", path, limit);
    if (size)
        *size = length;
    return problem || length > limit ? NULL : bytes;
}

static void output_forget(struct output_file *file) {
    free(file->name);
    free(file->path);
    free(file->temporary);
    *file = (struct output_file){0};
}

static void output_locate(struct output_file *file, struct file_location location) {
    *file = (struct output_file){
        .folder = location.folder, .name = strdup(location.name), .path = strdup(location.path)};
    if (!file->name || !file->path)
        memory_exhausted();
}

bool output_open(struct output_file *file, const char *path, bool atomic, struct error *error) {
    return output_open_at(file, file_at(path), atomic, error);
}

/* `suffix` makes the temporary name of an atomic file, and is NULL for any other. */
static bool open_with_suffix(struct output_file *file, struct file_location location, const char *suffix,
                             bool is_private, struct error *error) {
    const bool atomic = suffix != NULL;
    output_locate(file, location);
    char *temporary = NULL;
    if (atomic && asprintf(&temporary, "%s%s", location.name, suffix) < 0)
        memory_exhausted();
    file->temporary = temporary;
    if (atomic) /* or a link under the temporary name would be written through */
        unlinkat(file->folder, file->temporary, 0);
    file->stream =
        open_stream(file->folder, atomic ? file->temporary : file->name,
                    O_WRONLY | O_CREAT | (is_private ? O_EXCL : O_TRUNC), is_private ? 0600 : 0666, "wb");
    if (file->stream)
        return true;
    fail(error, "cannot write %s: %s", file->path, strerror(errno));
    output_forget(file);
    return false;
}

bool output_open_at(struct output_file *file, struct file_location location, bool atomic,
                    struct error *error) {
    return open_with_suffix(file, location, atomic ? PARTIAL_SUFFIX : NULL, false, error);
}

bool output_open_private(struct output_file *file, struct file_location location, struct error *error) {
    return open_with_suffix(file, location, PARTIAL_SUFFIX, true, error);
}

bool output_open_shared(struct output_file *file, const char *path, struct error *error) {
    char suffix[32];
    snprintf(suffix, sizeof suffix, ".%d" PARTIAL_SUFFIX, (int)getpid());
    return open_with_suffix(file, file_at(path), suffix, false, error);
}

static bool flush_stream(FILE *stream, const char *name, struct error *error) {
    if (fflush(stream) == 0 && !ferror(stream))
        return true;
    return fail(error, "cannot write %s: %s", name, strerror(errno ? errno : EIO));
}

bool output_flush(struct output_file *file, struct error *error) {
    return flush_stream(file->stream, file->path, error);
}

bool file_reaches(struct file_location location, uint64_t size) {
    struct stat status;
    return size > 0 && fstatat(location.folder, location.name, &status, 0) == 0 &&
           (uint64_t)status.st_size >= size;
}

bool output_continue(struct output_file *file, struct file_location location, uint64_t size,
                     struct error *error) {
    output_locate(file, location);
    file->stream = open_stream(file->folder, file->name, O_WRONLY, 0, "wb");
    if (file->stream && ftruncate(fileno(file->stream), (off_t)size) == 0 &&
        fseeko(file->stream, 0, SEEK_END) == 0)
        return true;
    fail(error, "cannot write %s: %s", file->path, strerror(errno));
    if (file->stream)
        fclose(file->stream);
    output_forget(file);
    return false;
}

bool output_sync(struct output_file *file, struct error *error) {
    return output_flush(file, error) && (fdatasync(fileno(file->stream)) == 0 ||
                                         fail(error, "cannot write %s: %s", file->path, strerror(errno)));
}

bool output_close(struct output_file *file, struct error *error) {
    if (!file->stream)
        return true;
    bool ok = output_flush(file, error);
    if (fclose(file->stream) != 0 ||
        (ok && file->temporary && renameat(file->folder, file->temporary, file->folder, file->name) != 0))
        ok = fail(error, "cannot write %s: %s", file->path, strerror(errno));
    if (!ok && file->temporary)
        unlinkat(file->folder, file->temporary, 0);
    output_forget(file);
    return ok;
}

void output_discard(struct output_file *file) {
    fclose(file->stream);
    unlinkat(file->folder, file->temporary, 0);
    output_forget(file);
}

bool file_write_text(const char *path, const char *text, struct error *error) {
    struct output_file file;
    if (!output_open(&file, path, true, error))
        return false;
    fputs(text, file.stream);
    return output_close(&file, error);
}

bool stdout_flush(struct error *error) {
    return flush_stream(stdout, "to standard output", error);
}
