/* Expanding patterns and folders into files. */
#include "plugins/datasets/common/files.h"

#include "plugins/datasets/common/buffer.h"

#include <errno.h>
#include <fts.h>
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define WILDCARDS "*?["
#define NOT_COUNTED "; empty files, and names that start with `.` or `_`, do not count"

/* `paths` is an array of strings. */
static bool add_path(struct buffer *paths, const sspfw_host *host, const char *path) {
    char *copy = host->allocate(host, strlen(path) + 1, 1);
    if (copy)
        memcpy(copy, path, strlen(path) + 1);
    return copy && buffer_append(paths, host, &copy, sizeof copy);
}

/* Spark and Hadoop leave files such as `_SUCCESS` and `.part-0.crc` beside the data. */
static bool is_hidden(const char *name) {
    return *name == '.' || *name == '_';
}

static int compare_entries(const FTSENT **left, const FTSENT **right) {
    return strcmp((*left)->fts_name, (*right)->fts_name);
}

/* Adds the files at or below `roots`, which end with NULL. */
static bool add_trees(struct buffer *paths, const sspfw_host *host, char *const *roots) {
    FTS *walk = *roots ? fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, compare_entries) : NULL;
    if (!walk)
        return !*roots || refuse_unreadable(host, *roots, errno);
    bool ok = true;
    for (FTSENT *entry; ok && (entry = fts_read(walk));)
        if (entry->fts_level > FTS_ROOTLEVEL && is_hidden(entry->fts_name))
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)
            ok = refuse_unreadable(host, entry->fts_path, entry->fts_errno);
        else if (entry->fts_info == FTS_SLNONE)
            ok = refuse_unreadable(host, entry->fts_path, ENOENT);
        else if (entry->fts_info == FTS_F && entry->fts_statp->st_size > 0)
            ok = add_path(paths, host, entry->fts_path);
    fts_close(walk);
    return ok;
}

/* Gives the length of the longest start of the path that is an existing folder, with its slash. */
static size_t existing_folder_length(const char *path) {
    char folder[PATH_MAX];
    size_t length = 0;
    for (const char *slash = path; (slash = strchr(slash, '/')) && slash - path + 1 < PATH_MAX; slash++) {
        *(char *)mempcpy(folder, path, (size_t)(slash - path) + 1) = '\0';
        if (access(folder, F_OK) != 0)
            break;
        length = (size_t)(slash - path) + 1;
    }
    return length;
}

/* As the shell does with a dot, a name that starts with `_` is matched only by a pattern that does. */
static bool is_hidden_match(const char *match, const char *pattern) {
    for (; match && pattern; match = strchr(match, '/'), pattern = strchr(pattern, '/')) {
        match += strspn(match, "/");
        pattern += strspn(pattern, "/");
        if (is_hidden(match) && *pattern != *match)
            return true;
    }
    return false;
}

/* The first `literal` bytes of the path are no pattern: a config's folder may have brackets in its name. */
static bool add_matches(struct buffer *paths, const sspfw_host *host, const char *path, size_t literal) {
    char *pattern = host->allocate(host, 2 * strlen(path) + 1, 1), *end = pattern;
    if (!pattern)
        return false;
    for (size_t index = 0; path[index]; index++) {
        if (index < literal && strchr(WILDCARDS "\\", path[index]))
            *end++ = '\\';
        *end++ = path[index];
    }
    glob_t matches = {0};
    const int result = glob(pattern, GLOB_NOSORT, NULL, &matches);
    char **roots = host->allocate(host, matches.gl_pathc + 1, sizeof *roots);
    for (size_t index = 0, count = 0; roots && index < matches.gl_pathc; index++)
        if (!is_hidden_match(matches.gl_pathv[index], pattern))
            roots[count++] = matches.gl_pathv[index];
    const bool added = roots && (result != GLOB_NOSPACE || refuse_unreadable(host, path, ENOMEM)) &&
                       add_trees(paths, host, roots);
    globfree(&matches);
    return added;
}

/* `item` is the place of the path in the config, or NULL. */
static bool add_item(struct buffer *paths, const sspfw_host *host, const char *path,
                     const sspfw_value *item) {
    const size_t used = paths->used;
    struct stat status;
    const bool exists = stat(path, &status) == 0;
    const size_t literal = exists ? 0 : existing_folder_length(path);
    /* The dataset reports a missing file when it opens it. */
    if (exists ? !S_ISDIR(status.st_mode) : !strpbrk(path + literal, WILDCARDS))
        return add_path(paths, host, path);
    if (!(exists ? add_trees(paths, host, (char *const[]){(char *)path, NULL})
                 : add_matches(paths, host, path, literal)))
        return false;
    if (paths->used > used)
        return true;
    const char *problem = exists ? "this folder has no files" : "no file matches this pattern";
    if (item)
        host->fail_at(host, item, "%s: %s" NOT_COUNTED, path, problem);
    else
        host->fail(host, "%s: %s" NOT_COUNTED, path, problem);
    return false;
}

const char *files_name(const sspfw_host *host, const char *option) {
    const sspfw_value *value = sspfw_get(host, option);
    if (value->count < 2)
        return value->count ? value->items[0]->text : value->text;
    const char *name = format_path(host, "%s and %" PRIu64 " more", value->items[0]->text, value->count - 1);
    return name ? name : value->items[0]->text;
}

/* Frees `paths`, and copies them to the list if all were `found`. */
static bool finish_list(struct file_list *files, const sspfw_host *host, struct buffer *paths, bool found) {
    files->count = paths->used / sizeof *files->paths;
    files->paths = found ? host->allocate(host, files->count, sizeof *files->paths) : NULL;
    if (files->paths && paths->start)
        memcpy(files->paths, paths->start, paths->used);
    buffer_free(paths);
    return files->paths != NULL;
}

bool files_find(struct file_list *files, const sspfw_host *host, const char *option) {
    const sspfw_value *value = sspfw_get(host, option);
    *files = (struct file_list){.name = files_name(host, option)};
    if (!files->name)
        return value->type == SSPFW_VALUE_NULL ||
               refuse_option(host, option, "`%s` is an empty list; name a file in it", option);
    struct buffer paths = {0};
    bool found = value->count || add_item(&paths, host, value->text, value);
    for (uint64_t index = 0; found && index < value->count; index++)
        found = add_item(&paths, host, value->items[index]->text, value->items[index]);
    return finish_list(files, host, &paths, found);
}

bool files_expand(struct file_list *files, const sspfw_host *host, const char *path) {
    *files = (struct file_list){.name = path};
    struct buffer paths = {0};
    return finish_list(files, host, &paths, add_item(&paths, host, path, NULL));
}
