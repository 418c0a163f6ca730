/* Which cache a config needs, and whether its files have changed since that was made. */
#pragma once

#include "plugins/datasets/common/files.h"

#include <sys/stat.h>

struct cache_keys {
    uint64_t name;    /* a hash of all that decides the encoding, other than the files' contents */
    uint64_t sources; /* a hash of `name`, the release, and each file's path, size and times */
};

/* `files` are by split. Refuses a pipe, since its changes cannot be seen. */
bool cache_keys_compute(struct cache_keys *keys, const sspfw_host *host, const char *dataset,
                        const sspfw_input *initial, const struct file_list files[2]);

/* Gives a hash that changes whenever the file is written to or replaced. */
uint64_t file_stamp(const struct stat *status);
