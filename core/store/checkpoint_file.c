/* Streaming a checkpoint to a file, and verifying one. */
#include "core/store/checkpoint_file.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/hash.h"
#include "core/base/log.h"
#include "core/store/safetensors.h"

enum {
    WORD = sizeof(uint64_t),
    CACHED_BYTES = 8 << 20 /* at the end of a file that is being written, and perhaps not yet on the disk */
};

/* Where a file's bytes go: to `bytes` or, if that is NULL, to `stream`. */
struct sink {
    FILE *stream;
    char *bytes;
    XXH3_state_t *hash;
};

/* Has the disk work while the rest is gathered, and drops what it has finished from the page cache. The next
 * bytes then reuse those pages, and a large checkpoint does not evict a cached dataset. */
static void write_behind(FILE *stream) {
    const off_t end = ftello(stream) - CACHED_BYTES;
    sync_file_range(fileno(stream), 0, 0, SYNC_FILE_RANGE_WRITE);
    if (end >= CACHED_BYTES)
        posix_fadvise(fileno(stream), end - CACHED_BYTES, CACHED_BYTES, POSIX_FADV_DONTNEED);
}

static void emit_bytes(struct sink *sink, const void *bytes, uint64_t size) {
    XXH3_64bits_update(sink->hash, bytes, size);
    if (sink->bytes)
        sink->bytes = mempcpy(sink->bytes, bytes, size);
    else
        fwrite(bytes, 1, size, sink->stream);
    if (sink->stream && size == STREAM_BYTES)
        write_behind(sink->stream);
}

static bool emit(struct checkpoint *checkpoint, struct sink sink) {
    const uint64_t length = strlen(checkpoint->header);
    char *buffer = arena_alloc(&checkpoint->arena, min_u64(checkpoint->body_size, STREAM_BYTES), 1);
    sink.hash = hash_start();
    emit_bytes(&sink, &length, WORD);
    emit_bytes(&sink, checkpoint->header, length);
    bool ok = true;
    for (uint64_t i = 0; ok && i < checkpoint->count; i++)
        for (uint64_t done = 0; ok && done < checkpoint->parts[i]->size; done += STREAM_BYTES) {
            const uint64_t size = min_u64(STREAM_BYTES, checkpoint->parts[i]->size - done);
            const void *bytes = archive_read(checkpoint->parts[i], done, buffer, size);
            ok = bytes != NULL;
            if (ok)
                emit_bytes(&sink, bytes, size);
        }
    const uint64_t checksum = XXH3_64bits_digest(sink.hash);
    emit_bytes(&sink, &checksum, WORD);
    hash_finish(sink.hash);
    return ok;
}

const void *checkpoint_encode(struct checkpoint *checkpoint, struct arena *arena, uint64_t *size) {
    const uint64_t length = strlen(checkpoint_header(checkpoint));
    char *bytes = arena_alloc(arena, *size = 2 * WORD + length + checkpoint->body_size, 1);
    return emit(checkpoint, (struct sink){.bytes = bytes}) ? bytes : NULL;
}

static bool has_checksum(struct storage *file, uint64_t size, uint64_t checksum) {
    struct arena scratch = {0};
    char *buffer = arena_alloc(&scratch, min_u64(size, STREAM_BYTES), 1);
    XXH3_state_t *hash = hash_start();
    bool ok = true;
    for (uint64_t done = 0; ok && done < size; done += STREAM_BYTES) {
        ok = file->read(file, done, buffer, min_u64(STREAM_BYTES, size - done));
        XXH3_64bits_update(hash, buffer, min_u64(STREAM_BYTES, size - done));
    }
    arena_free(&scratch);
    return hash_finish(hash) == checksum && ok;
}

/* `*start` is the place of offset 0 of `file`, and is moved to the body's. */
static const char *verify_and_open(struct checkpoint *checkpoint, struct storage *file, uint64_t *start,
                                   uint64_t size) {
    uint64_t length = 0, checksum = 0;
    if (size < 2 * WORD)
        return "it is cut short";
    if (!file->read(file, 0, &length, WORD) || !file->read(file, size - WORD, &checksum, WORD) ||
        length > size - 2 * WORD || !has_checksum(file, size - WORD, checksum))
        return "it is damaged or cut short";
    char *header = arena_alloc(&checkpoint->arena, length + 1, 1);
    if (!file->read(file, WORD, header, length))
        return "it cannot be read";
    *start += WORD + length;
    return checkpoint_open(checkpoint, header, file, size - WORD - length);
}

struct memory_storage {
    struct storage storage;
    const char *bytes;
    uint64_t start;
};

static bool read_memory(struct storage *storage, uint64_t offset, void *into, uint64_t size) {
    const struct memory_storage *memory = (struct memory_storage *)storage;
    memcpy(into, memory->bytes + memory->start + offset, size);
    return true;
}

const char *checkpoint_decode(struct checkpoint *checkpoint, const void *bytes, uint64_t size) {
    struct memory_storage *memory = arena_alloc(&checkpoint->arena, 1, sizeof *memory);
    *memory = (struct memory_storage){.storage.read = read_memory, .bytes = bytes};
    return verify_and_open(checkpoint, &memory->storage, &memory->start, size);
}

const char *checkpoint_open_file(struct checkpoint *checkpoint, int descriptor) {
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return "it is not a plain file";
    checkpoint->file = arena_alloc(&checkpoint->arena, 1, sizeof *checkpoint->file);
    *checkpoint->file = file_storage(fcntl(descriptor, F_DUPFD_CLOEXEC, 0), 0);
    return verify_and_open(checkpoint, &checkpoint->file->storage, &checkpoint->file->start,
                           (uint64_t)status.st_size);
}

static void keep_as(const struct run_folder *folder, const char *name, const char *new_name) {
    if (renameat(folder->descriptor, name, folder->descriptor, new_name) != 0 && errno != ENOENT)
        log_warning("cannot keep %s/%s: %s", folder->path, new_name, strerror(errno));
}

bool checkpoint_write(struct checkpoint *checkpoint, struct run_folder *folder, struct error *error) {
    struct output_file file;
    checkpoint_header(checkpoint);
    if (!output_open_at(&file, folder_file(folder, CHECKPOINT_FILE), true, error))
        return false;
    if (!emit(checkpoint, (struct sink){.stream = file.stream}) || !output_sync(&file, error)) {
        output_discard(&file);
        return fail(error, "cannot read the run's state for a checkpoint");
    }
    keep_as(folder, CHECKPOINT_FILE, PREVIOUS_CHECKPOINT_FILE);
    if (!output_close(&file, error))
        return false;
    keep_as(folder, SUMMARY_FILE, PREVIOUS_SUMMARY_FILE); /* a resumed run has now gone past it */
    fsync(folder->descriptor);                            /* the new names too, where the file system can */
    return true;
}

bool checkpoint_read(struct checkpoint *checkpoint, struct run_folder *folder, const char **newest_fault,
                     struct error *error) {
    const struct file_location files[] = {folder_file(folder, CHECKPOINT_FILE),
                                          folder_file(folder, PREVIOUS_CHECKPOINT_FILE)};
    const char *faults[] = {NULL, NULL};
    for (size_t i = 0; i < 2; i++) {
        if (!folder_has(folder, files[i].name))
            continue;
        const int descriptor = openat(files[i].folder, files[i].name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (descriptor < 0)
            return refuse(error, "cannot read %s: %s", files[i].path, strerror(errno));
        faults[i] = checkpoint_open_file(checkpoint, descriptor);
        close(descriptor);
        if (faults[i] == checkpoint_too_new)
            return refuse(error, "cannot resume from %s: %s", files[i].path, faults[i]);
        *newest_fault = faults[0];
        if (!faults[i])
            return true;
        checkpoint_free(checkpoint);
    }
    return (!faults[0] && !faults[1]) ||
           refuse(error,
                  "cannot resume from %s: %s, and there is no other to fall back on. --force starts again",
                  files[!faults[0]].path, faults[!faults[0]]);
}

json_t *checkpoint_peek(const char *folder) {
    const char *const names[] = {CHECKPOINT_FILE, PREVIOUS_CHECKPOINT_FILE};
    struct arena scratch = {0};
    json_t *metadata = NULL;
    for (size_t i = 0; i < 2 && !metadata; i++) {
        struct safetensors file;
        if (safetensors_open(&file, arena_printf(&scratch, "%s/%s", folder, names[i]), &(struct error){0}))
            metadata = json_loads(json_string_value(json_object_get(file.metadata, "facts")), 0, NULL);
        safetensors_fill_schema(&file, json_object_get(metadata, "initial_data"));
        safetensors_close(&file);
    }
    arena_free(&scratch);
    return metadata;
}
