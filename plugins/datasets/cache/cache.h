/* The option `cache`: a dataset's rows are encoded once into a file, and mapped from there. */
#pragma once

#include "plugins/datasets/cache/reader.h"
#include "plugins/datasets/cache/writer.h"
#include "plugins/datasets/common/files.h"

/* clang-format off */
#define CACHE_OPTION \
    {.name = "cache", .type = SSPFW_PATH, \
     .help = "a folder in which the rows are encoded once, and from which they are mapped, so that they need " \
             "not fit in memory"}
/* clang-format on */

struct cache_request {
    const char *dataset;           /* the plugin's name */
    const struct file_list *files; /* by split */

    /* Loads the rows with `host`, which is a spill's, and fills in `setup`. Then it writes the sections of
     * the rows, calls cache_writer_finish, and frees what it has loaded. */
    bool (*encode)(const struct cache_request *request, const sspfw_host *host, sspfw_dataset_setup *setup,
                   struct cache_writer *writer);
    const void *context; /* for `encode` */
};

/* Maps the cache that goes with the options and the files, and fills in `setup`. If there is no good one, it
 * is made first, by just one of the processes that need it. */
bool cache_open(struct cache *cache, const sspfw_host *host, sspfw_dataset_setup *setup,
                const struct cache_request *request);
