/* Finding and opening plugins. */
#pragma once

#include <sspfw/dataset.h>
#include <sspfw/model.h>
#include <sspfw/optimizer.h>
#include <sspfw/policy.h>
#include <sspfw/worker.h>

#include "core/config/config.h"

/* An open plugin. Its tables are copies in the present revision's layout. */
struct plugin {
    const char *name; /* as asked for: a name or a path */
    const char *path;
    uint32_t kind, revision;
    uint64_t hash; /* of the file */
    bool bundled;
    const char *help;
    const sspfw_option *options;
    union {
        sspfw_model model;
        sspfw_dataset dataset;
        sspfw_policy policy;
        sspfw_optimizer optimizer;
        sspfw_worker worker;
    } as;
    void *library;
    struct plugin *next;
};

/* Zero-initialize it. */
struct loader {
    struct arena arena;
    struct plugin *plugins;
    bool relocate; /* if a plugin's path does not exist, look for its file name in the search path */

    /* With `relocate`: first look in this folder and the two above it, for a file with either hash. */
    const char *search_from;
    uint64_t known_hashes[2];
};

enum {
    ANY_KIND = 0
};

/* "model", "dataset" ... */
const char *plugin_kind_name(uint32_t kind);

/* Opens a plugin by name, or by a path if `name` has a `/`. Asking again gives the same one. */
const struct plugin *loader_open(struct loader *loader, uint32_t kind, const char *name, struct error *error);

/* The plugin that was opened by this name, or NULL. */
const struct plugin *loader_find(const struct loader *loader, const char *name);

/* Opens a second copy that shares no globals with the first, as in another process. */
const struct plugin *loader_open_copy(struct loader *loader, const struct plugin *original,
                                      struct error *error);

/* The table that one of sspfw's own optional modules exports as `symbol`. NULL with an error. */
const void *module_open(const char *name, const char *symbol, struct error *error);

/* Warns of each plugin that is older than the C file of the same name beside it. */
void loader_warn_of_stale(const struct loader *loader);

/* For config_check. */
struct plugin_finder loader_finder(struct loader *loader);

void loader_close(struct loader *loader);

/* The folder of the plugins that come with sspfw. */
const char *bundled_folder(struct arena *arena);

/* The folders in which names are looked up, in order, and then NULL. */
const char *const *search_folders(struct arena *arena);

/* The names of the `.so` files in those folders, sorted and each once, and then NULL. */
const char *const *search_names(struct arena *arena);
