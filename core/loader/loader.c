/* Opening a shared object, and making sure that it is a plugin which this host can run. */
#include "core/loader/loader.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/files.h"
#include "core/base/hash.h"
#include "core/base/log.h"
#include "core/base/spelling.h"
#include "core/loader/crash.h"

static const size_t max_plugin_bytes = (size_t)4 << 30;

const char *plugin_kind_name(uint32_t kind) {
    static const char *const names[] = {NULL, "model", "dataset", "policy", "optimizer", "worker"};
    return kind > 0 && kind < sizeof names / sizeof *names ? names[kind] : "plugin";
}

/* The path of NAME.so in the first search folder that has it, or NULL. */
static const char *locate(struct arena *arena, const char *name) {
    for (const char *const *folder = search_folders(arena); *folder; folder++) {
        const char *path = arena_printf(arena, "%s/%s.so", *folder, name);
        if (path_exists(path))
            return path;
    }
    return NULL;
}

static bool opens_as(struct arena *arena, uint32_t kind, const char *name) {
    struct loader trial = {0};
    const char *path = locate(arena, name);
    const bool opens = path && loader_open(&trial, kind, path, &(struct error){0});
    loader_close(&trial);
    return opens;
}

/* Suggests only a plugin that could take the missing one's place. Only those with close names are opened. */
static void report_missing(struct arena *arena, uint32_t kind, const char *name, struct error *error) {
    const char *searched = "";
    for (const char *const *folder = search_folders(arena); *folder; folder++)
        searched = arena_printf(arena, "%s%s%s", searched, *searched ? ", " : "", *folder);

    struct spelling search = {.word = name};
    for (const char *const *known = search_names(arena); *known; known++) {
        struct spelling candidate = {.word = name};
        spelling_offer(&candidate, *known);
        if (spelling_is_close(&candidate) && opens_as(arena, kind, *known))
            spelling_offer(&search, *known);
    }
    const char *hint = "Add its folder to SSPFW_PLUGIN_PATH, or give a path with a `/` in it";
    if (search.nearest)
        hint = arena_printf(arena, "Did you mean `%s`?", search.nearest);
    refuse(error, "no %s named `%s`: there is no %s.so in %s. %s", plugin_kind_name(kind), name, name,
           searched, hint);
}

/* dlopen maps a file that is cut short without complaint, and the process dies when it reads the gap. */
static bool is_whole_library(const char *bytes, size_t size) {
    Elf64_Ehdr header;
    if (size < sizeof header)
        return false;
    memcpy(&header, bytes, sizeof header);
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phoff > size ||
        header.e_phnum > (size - header.e_phoff) / sizeof(Elf64_Phdr))
        return false;
    for (size_t i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        memcpy(&segment, bytes + header.e_phoff + i * sizeof segment, sizeof segment);
        if (segment.p_offset > size || segment.p_filesz > size - segment.p_offset)
            return false;
    }
    return true;
}

static bool inspect_file(struct plugin *plugin, struct error *error) {
    struct arena scratch = {0};
    size_t size = 0;
    const char *bytes = file_read(&scratch, plugin->path, max_plugin_bytes, &size, error);
    const bool ok = bytes && is_whole_library(bytes, size);
    if (ok)
        plugin->hash = hash_bytes(bytes, size, 0);
    arena_free(&scratch);
    return ok || refuse(error, "%s is not a plugin: it is no shared library, or is cut short", plugin->path);
}

/* An option table that is being copied, and the one that it is nested in. */
struct table_copy {
    const sspfw_option *original, *copy;
    const struct table_copy *outer;
};

/* The plugin's rows are `stride` bytes long, which is less than ours if its revision is older. A table may
 * contain itself, as a list of layers does if one of them has layers. */
static const sspfw_option *copy_options(struct arena *arena, const sspfw_option *table, size_t stride,
                                        const struct table_copy *outer) {
    if (!table)
        return NULL;
    for (const struct table_copy *enclosing = outer; enclosing; enclosing = enclosing->outer)
        if (enclosing->original == table)
            return enclosing->copy;
    const char *rows = (const char *)table;
    size_t count = 0;
    while (*(const char *const *)(const void *)(rows + count * stride))
        count++;
    sspfw_option *copy = arena_alloc(arena, count + 1, sizeof *copy);
    for (size_t i = 0; i < count; i++) {
        memcpy(&copy[i], rows + i * stride, stride);
        copy[i].fields =
            copy_options(arena, copy[i].fields, stride, &(struct table_copy){table, copy, outer});
    }
    return copy;
}

static bool has_rate(const sspfw_option *table) {
    for (; table && table->name; table++)
        if (strcmp(table->name, "lr") == 0)
            return table->type == SSPFW_NUMBER && (table->fallback || table->flags & SSPFW_REQUIRED);
    return false;
}

static const char *missing_policy_member(const sspfw_policy *policy) {
    const uint32_t max_vectors = 64;
    if (policy->flags >= 2 * SSPFW_POLICY_WHOLE_VECTORS)
        return "only SSPFW_POLICY_* in its `flags`";
    if (policy->flags & (SSPFW_POLICY_SPARSE | SSPFW_POLICY_OVERLAP) &&
        (policy->choose || policy->answer_extras || policy->push_extras))
        return "neither SSPFW_POLICY_SPARSE nor SSPFW_POLICY_OVERLAP beside `choose` or extra vectors";
    if (!policy->choose && (policy->max_active || policy->own_vectors))
        return "`choose` beside `max_active` or `own_vectors`";
    if (policy->answer_extras > max_vectors || policy->push_extras > max_vectors ||
        policy->own_vectors > max_vectors)
        return "at most 64 each of `answer_extras`, `push_extras` and `own_vectors`";
    return policy->push ? NULL : "`push`";
}

/* What the plugin must have and lacks, or NULL. */
static const char *missing_member(const struct plugin *plugin) {
    const sspfw_model *model = &plugin->as.model;
    const sspfw_dataset *dataset = &plugin->as.dataset;
    const sspfw_optimizer *optimizer = &plugin->as.optimizer;
    switch (plugin->kind) {
    case SSPFW_KIND_MODEL:
        if (model->build && !model->create && !model->forward && !model->backward)
            return model->loss || model->touch || model->initialize || model->destroy
                       ? "no other calls beside `build`; a graph sets its loss with sspfw_set_loss"
                       : NULL;
        return model->create && model->forward && model->backward
                   ? NULL
                   : "`create`, `forward` and `backward`, or `build`";
    case SSPFW_KIND_DATASET:
        if (!dataset->open != !dataset->next)
            return "both `open` and `next`, or neither";
        return dataset->create && dataset->read ? NULL : "`create` and `read`";
    case SSPFW_KIND_POLICY:
        return missing_policy_member(&plugin->as.policy);
    case SSPFW_KIND_OPTIMIZER:
        return optimizer->create && optimizer->update && has_rate(plugin->options)
                   ? NULL
                   : "`create`, `update`, and a number option `lr` with a default";
    case SSPFW_KIND_WORKER:
        return plugin->as.worker.create && plugin->as.worker.step ? NULL : "`create` and `step`";
    default:
        return "a kind that this sspfw knows";
    }
}

static bool read_descriptor(struct loader *loader, struct plugin *plugin, struct error *error) {
    const sspfw_plugin *(*entry)(void) = NULL;
    const void *symbol = dlsym(plugin->library, "sspfw_plugin_entry");
    memcpy(&entry, &symbol, sizeof entry);
    const sspfw_plugin *descriptor = entry ? entry() : NULL;
    if (!descriptor)
        return refuse(error, "%s is not a plugin: it has no SSPFW_MODEL(...) line, nor that of another kind",
                      plugin->path);
    if (descriptor->revision > SSPFW_REVISION)
        return refuse(error,
                      "%s is built for plugin revision %u, which is newer than this sspfw's %d; update "
                      "sspfw, or rebuild the plugin with its headers",
                      plugin->path, descriptor->revision, SSPFW_REVISION);
    if (!descriptor->table || descriptor->table_size > sizeof plugin->as ||
        descriptor->option_size > sizeof(sspfw_option) || descriptor->option_size < sizeof(char *))
        return refuse(error, "%s is not a plugin: its descriptor is damaged", plugin->path);
    plugin->kind = descriptor->kind;
    plugin->revision = descriptor->revision;
    memcpy(&plugin->as, descriptor->table, descriptor->table_size);
    /* The table of every kind starts with these two. */
    plugin->help = plugin->as.model.help ? plugin->as.model.help : "";
    plugin->options = copy_options(&loader->arena, plugin->as.model.options, descriptor->option_size, NULL);
    const char *missing = missing_member(plugin);
    return !missing ||
           refuse(error, "%s: a %s must have %s", plugin->path, plugin_kind_name(plugin->kind), missing);
}

static const struct plugin *load(struct loader *loader, struct plugin *plugin, const char *file,
                                 struct error *error) {
    plugin->library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (!plugin->library) {
        refuse(error, "cannot load the plugin %s", dlerror());
        return NULL;
    }
    if (!read_descriptor(loader, plugin, error)) {
        dlclose(plugin->library);
        return NULL;
    }
    crash_note_plugin(plugin->library, plugin_kind_name(plugin->kind), plugin->name, plugin->path,
                      plugin->bundled);
    struct plugin **last = &loader->plugins;
    while (*last)
        last = &(*last)->next;
    return *last = plugin;
}

/* Finds a plugin whose path, as a run recorded it, no longer exists. */
static const char *relocate(struct loader *loader, uint32_t kind, const char *path, struct error *error) {
    static const char *const ways_up[] = {"", "/..", "/../.."};
    struct arena *arena = &loader->arena;
    struct error unfound = {0};
    for (size_t i = 0; loader->search_from && i < sizeof ways_up / sizeof *ways_up; i++) {
        struct plugin moved = {
            .path = arena_printf(arena, "%s%s%s", loader->search_from, ways_up[i], strrchr(path, '/'))};
        if (inspect_file(&moved, &unfound) &&
            (moved.hash == loader->known_hashes[0] || moved.hash == loader->known_hashes[1]))
            return path_absolute(arena, NULL, moved.path);
    }
    const char *name = path_stem(arena, path), *found = locate(arena, name);
    if (!found)
        refuse(error, "the %s %s is gone; set SSPFW_PLUGIN_PATH to a folder that has %s.so",
               plugin_kind_name(kind), path, name);
    return found;
}

static const struct plugin *open_new(struct loader *loader, uint32_t kind, const char *name,
                                     struct error *error) {
    struct arena *arena = &loader->arena;
    struct plugin *plugin = arena_alloc(arena, 1, sizeof *plugin);
    plugin->name = arena_strdup(arena, name);
    if (!strchr(name, '/')) {
        plugin->path = locate(arena, name);
        if (!plugin->path)
            report_missing(arena, kind, name, error);
    } else if (loader->relocate && !path_exists(name)) {
        plugin->path = relocate(loader, kind, name, error);
    } else {
        plugin->path = path_absolute(arena, NULL, name);
    }
    plugin->bundled = plugin->path && strcmp(path_parent(arena, plugin->path), bundled_folder(arena)) == 0;
    return plugin->path && inspect_file(plugin, error) ? load(loader, plugin, plugin->path, error) : NULL;
}

const struct plugin *loader_find(const struct loader *loader, const char *name) {
    const struct plugin *plugin = loader->plugins;
    while (plugin && strcmp(plugin->name, name) != 0)
        plugin = plugin->next;
    return plugin;
}

const struct plugin *loader_open(struct loader *loader, uint32_t kind, const char *name,
                                 struct error *error) {
    const struct plugin *plugin = loader_find(loader, name);
    if (!plugin)
        plugin = open_new(loader, kind, name, error);
    if (!plugin || kind == ANY_KIND || plugin->kind == kind)
        return plugin;
    refuse(error, "%s is of the wrong kind: its kind is `%s`, and `%s` is needed here", plugin->path,
           plugin_kind_name(plugin->kind), plugin_kind_name(kind));
    return NULL;
}

const struct plugin *loader_open_copy(struct loader *loader, const struct plugin *original,
                                      struct error *error) {
    size_t size = 0;
    const char *bytes = file_read(&loader->arena, original->path, max_plugin_bytes, &size, error);
    if (!bytes)
        return NULL;
    /* It stays open: dlopen knows a library by its path, and another copy must not get this number. */
    const int file = memfd_create("sspfw-plugin", MFD_CLOEXEC);
    if (file < 0 || write(file, bytes, size) != (ssize_t)size) {
        fail(error, "cannot copy %s into memory: %s", original->path, strerror(errno));
        return NULL;
    }
    struct plugin *copy = arena_alloc(&loader->arena, 1, sizeof *copy);
    *copy = (struct plugin){.name = original->name, .path = original->path, .hash = original->hash};
    return load(loader, copy, arena_printf(&loader->arena, "/proc/self/fd/%d", file), error);
}

const void *module_open(const char *name, const char *symbol, struct error *error) {
    struct arena scratch = {0};
    const char *path = arena_printf(&scratch, "%s/modules/%s.so", bundled_folder(&scratch), name);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const void *table = library ? dlsym(library, symbol) : NULL;
    if (!path_exists(path))
        refuse(error, "this sspfw was built without %s: there is no %s", name, path);
    else if (!table)
        refuse(error, "cannot load %s", dlerror());
    arena_free(&scratch);
    return table;
}

void loader_warn_of_stale(const struct loader *loader) {
    struct arena scratch = {0};
    for (const struct plugin *plugin = loader->plugins; plugin; plugin = plugin->next) {
        const char *folder = path_parent(&scratch, plugin->path);
        const char *source = arena_printf(&scratch, "%s/%s.c", folder, path_stem(&scratch, plugin->path));
        struct stat built, written;
        if (stat(plugin->path, &built) == 0 && stat(source, &written) == 0 &&
            written.st_mtime > built.st_mtime)
            log_once(true, arena_printf(&scratch, "%s is newer than its plugin; has it been built?", source));
    }
    arena_free(&scratch);
}

static bool find_options(void *context, uint32_t kind, const char *name, const sspfw_option **options,
                         struct error *error) {
    const struct plugin *plugin = loader_open(context, kind, name, error);
    if (plugin)
        *options = plugin->options;
    return plugin != NULL;
}

struct plugin_finder loader_finder(struct loader *loader) {
    return (struct plugin_finder){.find = find_options, .context = loader};
}

/* Libraries stay loaded: unloading gains nothing just before the end, and costs debuggers their symbols. */
void loader_close(struct loader *loader) {
    arena_free(&loader->arena);
    loader->plugins = NULL;
}
