/* Paths, reading whole files, and writing files so that no error goes unnoticed. */
#pragma once

#include <fcntl.h>
#include <stdio.h>

#include "core/base/arena.h"

/* `path`, which need not exist, made absolute from `base` or, if that is NULL, the working directory. */
char *path_absolute(struct arena *arena, const char *base, const char *path);

/* The folder that holds `path`. */
char *path_parent(struct arena *arena, const char *path);

/* The last part of `path`, less its extension. */
char *path_stem(struct arena *arena, const char *path);

/* This program's own file, or "" if that cannot be found. */
char *program_path(struct arena *arena);

bool path_exists(const char *path);

/* Whether both exist, and are one file or folder. */
bool path_same(const char *a, const char *b);

/* Makes a folder, and those above it. */
bool folder_make(const char *path, struct error *error);

/* A file within an open folder, which stays the same folder if it is renamed. */
struct file_location {
    int folder; /* a descriptor, or AT_FDCWD */
    const char *name;
    const char *path; /* for messages */
};

static inline struct file_location file_at(const char *path) {
    return (struct file_location){AT_FDCWD, path, path};
}

/* What is added to the name of an atomic file while it is being written. */
#define PARTIAL_SUFFIX ".partial"

/* The whole file and a NUL, or NULL if it is unreadable or over `limit` bytes. `size` may be NULL. */
char *file_read(struct arena *arena, const char *path, size_t limit, size_t *size, struct error *error);

char *file_read_at(struct arena *arena, struct file_location location, size_t limit, size_t *size,
                   struct error *error);

/* A file being written. Write to `stream` with stdio and check nothing: output_close does. */
struct output_file {
    FILE *stream;
    int folder;
    char *name, *path;
    char *temporary; /* the name of an atomic file until it is closed */
};

/* An `atomic` file appears under its name only once it is whole. Any other can be read as it grows. */
bool output_open(struct output_file *file, const char *path, bool atomic, struct error *error);

bool output_open_at(struct output_file *file, struct file_location location, bool atomic,
                    struct error *error);

/* Opens an atomic file that another process may be replacing too. Its temporary name has this process's ID.
 */
bool output_open_shared(struct output_file *file, const char *path, struct error *error);

/* Opens an atomic file that only its owner can read, from the moment that it is made. */
bool output_open_private(struct output_file *file, struct file_location location, struct error *error);

/* Whether a file has at least `size` bytes, so that output_continue can go on with it. False for 0. */
bool file_reaches(struct file_location location, uint64_t size);

/* Goes on with a file that grows, after cutting it to `size` bytes. */
bool output_continue(struct output_file *file, struct file_location location, uint64_t size,
                     struct error *error);

/* As output_flush, and then waits until the disk has it. */
bool output_sync(struct output_file *file, struct error *error);

/* Hands what is buffered to the system, and reports any write that has failed. */
bool output_flush(struct output_file *file, struct error *error);

/* Does nothing if the file is not open. */
bool output_close(struct output_file *file, struct error *error);

/* Closes an atomic file, and leaves what was there before. */
void output_discard(struct output_file *file);

/* Replaces a file atomically. */
bool file_write_text(const char *path, const char *text, struct error *error);

/* Reports a failed write to standard output. */
bool stdout_flush(struct error *error);
