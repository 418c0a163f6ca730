/* Comparing a cache's checksums, and describing its rows to the host. */
#include "plugins/datasets/cache/reader.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    READ_BYTES = 64 << 10
};

static uint64_t file_bytes(const struct cache_header *header) {
    return header->sections[CACHE_SECTIONS - 1].offset + header->sections[CACHE_SECTIONS - 1].bytes;
}

enum cache_state cache_check_header(struct cache_header *header, int descriptor, uint64_t bytes,
                                    uint64_t sources) {
    if (pread(descriptor, header, sizeof *header, 0) != sizeof *header ||
        memcmp(header->magic, CACHE_MAGIC, sizeof header->magic) != 0)
        return CACHE_DAMAGED;
    if (header->version != CACHE_VERSION)
        return CACHE_OF_OTHER_VERSION;
    if (header->header_checksum != XXH3_64bits(header, offsetof(struct cache_header, header_checksum)) ||
        file_bytes(header) != bytes)
        return CACHE_DAMAGED;
    return header->sources == sources ? CACHE_GOOD : CACHE_STALE;
}

bool cache_body_is_intact(const struct cache_header *header, int descriptor) {
    XXH3_state_t *checksum = XXH3_createState();
    bool intact = XXH3_64bits_reset(checksum) == XXH_OK;
    char block[READ_BYTES];
    for (uint64_t offset = sizeof *header; intact && offset < file_bytes(header);) {
        const ssize_t count = TEMP_FAILURE_RETRY(pread(descriptor, block, sizeof block, (off_t)offset));
        intact = count > 0 && XXH3_64bits_update(checksum, block, (size_t)count) == XXH_OK;
        offset += (uint64_t)count;
    }
    intact = intact && XXH3_64bits_digest(checksum) == header->checksum;
    XXH3_freeState(checksum);
    return intact;
}

static bool list_classes(const struct cache *cache, const sspfw_host *host, sspfw_data *data) {
    const char **classes = host->allocate(host, data->outputs, sizeof *classes);
    const char *name = cache_section(cache, CACHE_CLASSES);
    for (uint64_t number = 0; classes && number < data->outputs; number++, name += strlen(name) + 1)
        classes[number] = name;
    data->classes = classes;
    return classes != NULL;
}

bool cache_describe(const struct cache *cache, const sspfw_host *host, sspfw_dataset_setup *setup) {
    const struct cache_header *header = cache->header;
    *setup->data = (sspfw_data){.task = (uint32_t)header->task,
                                .sparse = (uint32_t)header->sparse,
                                .weighted = (uint32_t)header->weighted,
                                .features = header->features,
                                .outputs = header->outputs,
                                .categorical_fields = header->categorical_fields,
                                .numeric_fields = header->numeric_fields,
                                .target_mean = header->target_mean,
                                .target_scale = header->target_scale};
    setup->train_rows = header->rows[SSPFW_TRAIN];
    setup->test_rows = header->rows[SSPFW_TEST];
    setup->schema = cache_section(cache, CACHE_SCHEMA);
    setup->fingerprint = header->fingerprint | 1;
    setup->block_rows = header->block_rows;
    setup->targets = cache_section(cache, CACHE_TARGETS);
    const char *message = cache_section(cache, CACHE_MESSAGES);
    for (const char *end = message + header->sections[CACHE_MESSAGES].bytes; message < end;
         message += strlen(message) + 1)
        host->log(host, (uint32_t)(*message - '0'), "%s", message + 1);
    return header->sections[CACHE_CLASSES].bytes == 0 || list_classes(cache, host, setup->data);
}

void cache_prefetch(const void *start, uint64_t bytes) {
    const size_t offset = (uintptr_t)start % (size_t)sysconf(_SC_PAGESIZE);
    madvise((char *)start - offset, bytes + offset, MADV_WILLNEED);
}

void cache_close(struct cache *cache) {
    if (cache->header)
        munmap((void *)cache->header, cache->bytes);
    *cache = (struct cache){0};
}
