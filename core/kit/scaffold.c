/* Writing the templates of one kind of plugin into a new folder. */
#include "core/kit/scaffold.h"

#include "core/base/files.h"
#include "core/base/shell.h"
#include "core/loader/loader.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *replace(struct arena *arena, const char *text, const char *before, const char *after) {
    const char *found = strstr(text, before);
    if (!found)
        return text;
    return arena_printf(arena, "%.*s%s%s", (int)(found - text), text, after,
                        replace(arena, found + strlen(before), before, after));
}

static const char *quote_for_make(struct arena *arena, const char *word) {
    return replace(arena, replace(arena, shell_word(arena, word), "$", "$$"), "#", "\\#");
}

/* Finds the public headers: in the source tree for a program in its build tree, or else beside the program's
 * `bin`, or else where `make install` puts them. */
static const char *headers_folder(struct arena *arena) {
    const char *folder = path_parent(arena, program_path(arena));
    const char *candidate = path_absolute(arena, folder, "../include");
    if (path_same(path_parent(arena, bundled_folder(arena)), folder))
        candidate = path_absolute(arena, folder, SOURCE_HEADERS);
    char resolved[PATH_MAX];
    if (path_exists(arena_printf(arena, "%s/sspfw/plugin.h", candidate)) && realpath(candidate, resolved))
        return arena_strdup(arena, resolved);
    return INSTALLED_HEADERS;
}

/* Where a template goes, or NULL if it is for another kind or another form. */
static const char *destination(struct arena *arena, const struct kit_template *template,
                               const struct scaffold *scaffold) {
    const char *name = scaffold->name;
    if (strcmp(template->path, "plugin.mk") == 0)
        return arena_printf(arena, "%s/Makefile", name);
    if (strcmp(path_parent(arena, template->path), scaffold->kind) != 0)
        return NULL;
    const char *file = template->path + strlen(scaffold->kind) + 1;
    if (strcmp(file, scaffold->hand_written ? "hand_written.c" : "plugin.c") == 0)
        return arena_printf(arena, "%s/%s.c", name, name);
    return fnmatch("*.c", file, 0) == 0 ? NULL : arena_printf(arena, "%s/%s", name, file);
}

static bool write_files(struct arena *arena, const struct scaffold *scaffold, struct error *error) {
    const char *headers = quote_for_make(arena, headers_folder(arena));
    for (const struct kit_template *template = kit_templates; template->path; template ++) {
        const char *path = destination(arena, template, scaffold);
        if (!path)
            continue;
        struct output_file file;
        if (!output_open(&file, path, true, error))
            return false;
        fputs(replace(arena, replace(arena, template->text, "@NAME@", scaffold->name), "@HEADERS@", headers),
              file.stream);
        if (!output_close(&file, error))
            return false;
    }
    return true;
}

static void remove_files(struct arena *arena, const struct scaffold *scaffold) {
    for (const struct kit_template *template = kit_templates; template->path; template ++) {
        const char *path = destination(arena, template, scaffold);
        if (path)
            unlink(path);
    }
    rmdir(scaffold->name);
}

static bool is_model(const struct scaffold *scaffold) {
    return strcmp(scaffold->kind, plugin_kind_name(SSPFW_KIND_MODEL)) == 0;
}

static bool check_kind(struct arena *arena, const char *kind, struct error *error) {
    const char *kinds = "";
    for (uint32_t number = SSPFW_KIND_MODEL; number <= SSPFW_KIND_WORKER; number++) {
        if (strcmp(plugin_kind_name(number), kind) == 0)
            return true;
        kinds = arena_printf(arena, "%s%s%s", kinds, *kinds ? ", " : "", plugin_kind_name(number));
    }
    return refuse(error, "`%.80s` is no kind of plugin; the kinds are %s", kind, kinds);
}

bool scaffold_make(struct arena *arena, const struct scaffold *scaffold, struct error *error) {
    const char *name = scaffold->name;
    if (!check_kind(arena, scaffold->kind, error))
        return false;
    if (scaffold->hand_written && !is_model(scaffold))
        return refuse(error, "--hand-written goes only with `sspfw plugin new model NAME`");
    if (!config_is_name(name))
        return refuse(error, "`%.80s` cannot be a plugin's name: " CONFIG_NAME_RULE, name);
    if (mkdir(name, 0777) != 0)
        return errno == EEXIST ? refuse(error, "`%s` is already here; choose another name", name)
                               : fail(error, "cannot make the folder %s: %s", name, strerror(errno));
    const bool written = write_files(arena, scaffold, error);
    if (!written)
        remove_files(arena, scaffold);
    return written;
}

/* Returns the command that starts this program from any folder. */
static const char *program_command(struct arena *arena) {
    const char *program = program_path(arena), *setting = getenv("PATH");
    char *rest = arena_strdup(arena, setting ? setting : "");
    while (rest) {
        const char *folder = strsep(&rest, ":"), *found = arena_printf(arena, "%s/sspfw", folder);
        if (*folder != '/' || !path_exists(found))
            continue;
        if (path_same(found, program))
            return "sspfw";
        break;
    }
    return *program ? shell_word(arena, program) : "sspfw";
}

void scaffold_advise(FILE *stream, struct arena *arena, const struct scaffold *scaffold) {
    const char *program = program_command(arena), *name = scaffold->name;
    fprintf(stream, "%s/%s.c is a working %s. To build, check and train it:\n\n", name, name, scaffold->kind);
    fprintf(stream, "    cd %s\n    make\n", name);
    fprintf(stream, "    %s plugin check config.yaml\n", program);
    if (!is_model(scaffold)) {
        fprintf(stream, "    %s run config.yaml\n", program);
        return;
    }
    fprintf(stream, "    %s run config.yaml --out runs/first\n", program);
    fprintf(stream, "    %s predict runs/first new.csv\n", program);
}
