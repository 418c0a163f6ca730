/* The files that an option names: a file, a shell pattern, a folder, or a list of these. */
#pragma once

#include "plugins/datasets/common/messages.h"

/* All of it lives as long as the instance. */
struct file_list {
    const char *name; /* for messages about all the files together; NULL if the option is unset */
    const char **paths;
    uint64_t count; /* 0 only if the option is unset */
};

/* `option` is an SSPFW_PATH with SSPFW_MAY_BE_LIST. A list keeps its order. A path that exists is taken as it
 * is, whatever characters it has. The files of a pattern, or of a folder and those within it, go in the order
 * of their names' bytes, without empty files and names that start with `.` or `_`. */
bool files_find(struct file_list *files, const sspfw_host *host, const char *option);

/* As files_find, for one path that is not in the config. */
bool files_expand(struct file_list *files, const sspfw_host *host, const char *path);

/* A list of one file, for `open`. It lasts until the end of the enclosing block. */
#define SINGLE_FILE(path) (&(struct file_list){.name = (path), .paths = (const char *[]){path}, .count = 1})

/* Gives what files_find sets `name` to. */
const char *files_name(const sspfw_host *host, const char *option);
