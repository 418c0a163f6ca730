/* Hashing a dataset's options, and the state of its files. */
#include "plugins/datasets/cache/keys.h"

#include <errno.h>
#include <string.h>
#include <xxhash.h>

static uint64_t with_number(uint64_t hash, uint64_t number) {
    return XXH3_64bits_withSeed(&number, sizeof number, hash);
}

static uint64_t with_real(uint64_t hash, double number) {
    return XXH3_64bits_withSeed(&number, sizeof number, hash);
}

static uint64_t with_text(uint64_t hash, const char *text) {
    return XXH3_64bits_withSeed(text ? text : "", text ? strlen(text) + 1 : 0, hash);
}

static uint64_t with_value(uint64_t hash, const sspfw_value *value) {
    hash = with_text(with_text(with_number(hash, value->type), value->name), value->text);
    hash = with_real(with_number(with_number(hash, value->count), (uint64_t)value->integer), value->number);
    for (uint64_t index = 0; index < value->count; index++)
        hash = with_value(hash, value->items[index]);
    return hash;
}

static uint64_t with_initial(uint64_t hash, const sspfw_input *initial) {
    const sspfw_data *data = initial->data;
    hash = with_number(with_number(with_number(hash, data->task), data->sparse), data->features);
    hash = with_real(with_real(hash, data->target_mean), data->target_scale);
    for (uint64_t number = 0; data->classes && number < data->outputs; number++)
        hash = with_text(hash, data->classes[number]);
    return with_text(hash, initial->schema);
}

static uint64_t name_key(const sspfw_host *host, const char *dataset, const sspfw_input *initial) {
    uint64_t hash = with_number(with_text(0, dataset), reads_as_revision_1(host));
    for (uint64_t index = 0; index < host->options->count; index++) {
        const sspfw_value *option = host->options->items[index];
        if (strcmp(option->name, "cache") != 0 && strcmp(option->name, "plugin") != 0)
            hash = with_value(hash, option);
    }
    if (sspfw_number(host, "test_fraction") > 0)
        hash = with_number(hash, host->seed);
    return initial ? with_initial(hash, initial) : hash;
}

/* A program can set a file's time of modification back, but not the time of its last change of status. */
uint64_t file_stamp(const struct stat *status) {
    const int64_t state[] = {status->st_size, status->st_mtim.tv_sec, status->st_mtim.tv_nsec,
                             status->st_ctim.tv_sec, status->st_ctim.tv_nsec};
    return XXH3_64bits(state, sizeof state);
}

static bool add_source(uint64_t *hash, const sspfw_host *host, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return refuse_unreadable(host, path, errno);
    *hash = with_number(with_text(*hash, path), file_stamp(&status));
    return S_ISREG(status.st_mode) ||
           refuse_option(host, "cache",
                         "%s is a pipe or a device, so a cache cannot tell when its rows change; save them "
                         "to a file, or remove `cache`",
                         path);
}

bool cache_keys_compute(struct cache_keys *keys, const sspfw_host *host, const char *dataset,
                        const sspfw_input *initial, const struct file_list files[2]) {
    keys->name = name_key(host, dataset, initial);
    keys->sources = with_text(keys->name, PACKAGE_VERSION);
    for (uint32_t split = 0; split < 2; split++) {
        keys->sources = with_number(keys->sources, files[split].count);
        for (uint64_t index = 0; index < files[split].count; index++)
            if (!add_source(&keys->sources, host, files[split].paths[index]))
                return false;
    }
    return true;
}
