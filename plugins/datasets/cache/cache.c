/* The files in a cache's folder. A cache is written under another name and then renamed, so a run that has
 * mapped an older one keeps that. Only the holder of the lock writes one. The lock's file also holds the
 * stamp of the cache whose checksum was last found correct, so that a run need not read all of it. */
#include "plugins/datasets/cache/cache.h"

#include "plugins/datasets/cache/keys.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

/* With the underscore, `train` passes over these files if it names the same folder. */
#define PATH_FORMAT "%s/_sspfw-%016" PRIx64 ".%s"

#define OPEN_FLAGS (O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)

struct cache_entry {
    const sspfw_host *host;
    struct cache_keys keys;
    const char *folder, *path, *lock_path, *partial_path;
};

static bool cannot(const struct cache_entry *entry, const char *action, const char *path, int code) {
    char reason[128];
    return refuse_option(entry->host, "cache",
                         "cannot %s %s: %s; `cache` needs a folder that can be written to, with room for the "
                         "rows",
                         action, path, strerror_r(code, reason, sizeof reason));
}

static bool has_stamp(const struct cache_entry *entry, uint64_t stamp) {
    const int descriptor = open(entry->lock_path, O_RDONLY | OPEN_FLAGS);
    if (descriptor < 0)
        return false;
    uint64_t stored = 0;
    const bool same = read(descriptor, &stored, sizeof stored) == sizeof stored && stored == stamp;
    close(descriptor);
    return same;
}

static void store_stamp(const struct cache_entry *entry, uint64_t stamp) {
    const int descriptor = open(entry->lock_path, O_WRONLY | O_CREAT | OPEN_FLAGS, 0666);
    if (descriptor < 0 || write(descriptor, &stamp, sizeof stamp) != sizeof stamp)
        log_note(entry->host, "%s cannot be written, so each run reads the whole cache to check it",
                 entry->lock_path);
    if (descriptor >= 0)
        close(descriptor);
}

static enum cache_state check(const struct cache_entry *entry, int descriptor, const struct stat *status) {
    struct cache_header header;
    const enum cache_state state =
        cache_check_header(&header, descriptor, (uint64_t)status->st_size, entry->keys.sources);
    if (state != CACHE_GOOD || has_stamp(entry, file_stamp(status)))
        return state;
    if (!cache_body_is_intact(&header, descriptor))
        return CACHE_DAMAGED;
    store_stamp(entry, file_stamp(status));
    return CACHE_GOOD;
}

static bool map(struct cache *cache, const struct cache_entry *entry, int descriptor, size_t bytes) {
    const void *start = mmap(NULL, bytes, PROT_READ, MAP_SHARED, descriptor, 0);
    char reason[128];
    if (start == MAP_FAILED)
        return refuse_option(entry->host, "cache", "cannot map %s: %s; `ulimit -v` counts its whole size",
                             entry->path, strerror_r(errno, reason, sizeof reason));
    *cache = (struct cache){start, bytes};
    return true;
}

/* Sets *state, and maps the cache if it is good. */
static bool map_if_good(struct cache *cache, const struct cache_entry *entry, enum cache_state *state) {
    const int descriptor = open(entry->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    *state = CACHE_MISSING;
    if (descriptor < 0)
        return true;
    struct stat status;
    if (fstat(descriptor, &status) == 0)
        *state = check(entry, descriptor, &status);
    const bool ok = *state != CACHE_GOOD || map(cache, entry, descriptor, (size_t)status.st_size);
    close(descriptor);
    return ok;
}

/* Creates an empty file under the partial name, in place of any that a killed process left. */
static int create_partial(const struct cache_entry *entry) {
    unlink(entry->partial_path);
    const int descriptor = open(entry->partial_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0)
        cannot(entry, "create", entry->partial_path, errno);
    return descriptor;
}

static bool write_rows(const struct cache_entry *entry, const struct cache_request *request,
                       const sspfw_dataset_setup *given, struct spill *spill, int descriptor) {
    sspfw_data data = {0};
    sspfw_dataset_setup setup = {.data = &data, .test_path = given->test_path, .initial = given->initial};
    struct cache_writer writer;
    cache_writer_start(&writer, spill, descriptor, entry->keys.sources);
    const bool encoded = request->encode(request, &spill->host, &setup, &writer);
    const int code = cache_writer_stop(&writer);
    return encoded && (!code || cannot(entry, "write", entry->partial_path, code));
}

/* The time of modification is set back, so that even a write within the same tick of the clock changes it. */
static bool publish(struct cache *cache, const struct cache_entry *entry, int descriptor) {
    struct stat status;
    if (fsync(descriptor) != 0 || fstat(descriptor, &status) != 0)
        return cannot(entry, "write", entry->partial_path, errno);
    futimens(descriptor, (struct timespec[]){status.st_atim, {.tv_sec = status.st_mtim.tv_sec - 2}});
    if (rename(entry->partial_path, entry->path) != 0 || fstat(descriptor, &status) != 0)
        return cannot(entry, "replace", entry->path, errno);
    store_stamp(entry, file_stamp(&status));
    return map(cache, entry, descriptor, (size_t)status.st_size);
}

/* The spill's file loses its name as the cache's file is created, so that no kill leaves it behind. */
static bool build(struct cache *cache, const struct cache_entry *entry, const struct cache_request *request,
                  const sspfw_dataset_setup *setup) {
    const int temporary = create_partial(entry);
    if (temporary < 0)
        return false;
    struct spill spill;
    spill_start(&spill, entry->host, entry->folder, temporary);
    const int descriptor = create_partial(entry);
    bool built = descriptor >= 0 && write_rows(entry, request, setup, &spill, descriptor);
    spill_stop(&spill);
    built = built && publish(cache, entry, descriptor);
    if (descriptor >= 0)
        close(descriptor);
    if (!built)
        unlink(entry->partial_path);
    return built;
}

static void announce_build(const struct cache_entry *entry, enum cache_state state) {
    static const char *const reasons[] = {[CACHE_OF_OTHER_VERSION] = "has another version of the format",
                                          [CACHE_STALE] = "is stale, since the data or sspfw has changed",
                                          [CACHE_DAMAGED] = "is damaged"};
    const sspfw_host *host = entry->host;
    if (state == CACHE_MISSING)
        log_note(host, "encoding the rows into the cache %s", entry->path);
    else
        host->log(host, state == CACHE_DAMAGED ? SSPFW_WARNING : SSPFW_NOTE, "the cache %s %s; rebuilding it",
                  entry->path, reasons[state]);
}

static bool make_folders(const struct cache_entry *entry) {
    char *path = format_path(entry->host, "%s/", entry->folder);
    for (char *slash = path; slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (access(path, F_OK) != 0 && mkdir(path, 0777) != 0 && errno != EEXIST)
            return cannot(entry, "make the folder", path, errno);
    }
    return path != NULL;
}

static bool take_lock(const struct cache_entry *entry, int descriptor) {
    if (flock(descriptor, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno == EWOULDBLOCK)
        log_note(entry->host, "waiting for another process, which is writing the cache %s", entry->path);
    return TEMP_FAILURE_RETRY(flock(descriptor, LOCK_EX)) == 0 ||
           cannot(entry, "lock", entry->lock_path, errno);
}

/* Another process may have made the cache by the time this one has the lock. */
static bool build_once(struct cache *cache, const struct cache_entry *entry,
                       const struct cache_request *request, const sspfw_dataset_setup *setup) {
    if (!make_folders(entry))
        return false;
    const int lock = open(entry->lock_path, O_RDWR | O_CREAT | OPEN_FLAGS, 0666);
    if (lock < 0)
        return cannot(entry, "create", entry->lock_path, errno);
    enum cache_state state = CACHE_MISSING;
    bool ok = take_lock(entry, lock) && map_if_good(cache, entry, &state);
    if (ok && state != CACHE_GOOD) {
        announce_build(entry, state);
        ok = build(cache, entry, request, setup);
    }
    close(lock);
    return ok;
}

bool cache_open(struct cache *cache, const sspfw_host *host, sspfw_dataset_setup *setup,
                const struct cache_request *request) {
    struct cache_entry entry = {.host = host, .folder = sspfw_text(host, "cache")};
    if (!cache_keys_compute(&entry.keys, host, request->dataset, setup->initial, request->files))
        return false;
    entry.path = format_path(host, PATH_FORMAT, entry.folder, entry.keys.name, "rows");
    entry.lock_path = format_path(host, PATH_FORMAT, entry.folder, entry.keys.name, "lock");
    entry.partial_path = format_path(host, PATH_FORMAT, entry.folder, entry.keys.name, "partial");
    enum cache_state state = CACHE_MISSING;
    if (!entry.path || !entry.lock_path || !entry.partial_path || !map_if_good(cache, &entry, &state) ||
        (state != CACHE_GOOD && !build_once(cache, &entry, request, setup)) ||
        !cache_describe(cache, host, setup))
        return false;
    log_note(host, "the rows are mapped from the cache %s (%.1f MB)", entry.path, (double)cache->bytes / 1e6);
    return true;
}
