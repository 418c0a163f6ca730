/* Checkpoints in memory and on disk. */
#include "core/store/checkpoint.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/hash.h"
#include "core/base/log.h"
#include "core/store/safetensors.h"

enum {
    WORD = sizeof(uint64_t)
};

static const char too_new[] = "it has a newer format than this sspfw reads";

static struct archive *add_part(struct checkpoint *checkpoint, const char *name) {
    if (!checkpoint->index)
        checkpoint->index = json_object();
    json_object_set_new(checkpoint->index, name, json_integer((json_int_t)checkpoint->count));
    checkpoint->parts = arena_grow(&checkpoint->arena, checkpoint->parts, &checkpoint->capacity,
                                   checkpoint->count + 1, sizeof *checkpoint->parts);
    struct archive *part = checkpoint->parts[checkpoint->count++] =
        arena_alloc(&checkpoint->arena, 1, sizeof *part);
    *part = (struct archive){.owner = checkpoint, .name = arena_strdup(&checkpoint->arena, name)};
    return part;
}

struct archive *checkpoint_part(struct checkpoint *checkpoint, const char *format, ...) {
    char name[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    const json_t *place = json_object_get(checkpoint->index, name);
    struct archive *part = place ? checkpoint->parts[json_integer_value(place)] : add_part(checkpoint, name);
    part->position = 0;
    return part;
}

void archive_bytes(struct archive *part, void *bytes, uint64_t size) {
    if (size == 0)
        return;
    if (!part->owner->loading) {
        part->bytes = arena_grow(&part->owner->arena, part->bytes, &part->capacity, part->size + size, 1);
        memcpy(part->bytes + part->size, bytes, size);
        part->size += size;
    } else if (part->position > part->size || size > part->size - part->position) {
        memset(bytes, 0, size);
        part->owner->damaged = true;
    } else {
        memcpy(bytes, part->bytes + part->position, size);
        part->position += size;
    }
}

void archive_count(struct archive *part, uint64_t *count, uint64_t limit) {
    ARCHIVE(part, *count);
    if (part->owner->loading && *count > limit) {
        *count = 0;
        part->owner->damaged = true;
    }
}

void checkpoint_merge(struct checkpoint *into, const struct checkpoint *checkpoint) {
    for (uint64_t i = 0; i < checkpoint->count; i++)
        archive_bytes(checkpoint_part(into, "%s", checkpoint->parts[i]->name), checkpoint->parts[i]->bytes,
                      checkpoint->parts[i]->size);
}

static void describe_part(json_t *header, const char *name, uint64_t *offset, uint64_t size) {
    const uint64_t first = *offset;
    *offset += size;
    json_object_set_new(header, name,
                        json_pack("{s:s, s:[I], s:[II]}", "dtype", "U8", "shape", (json_int_t)size,
                                  "data_offsets", (json_int_t)first, (json_int_t)*offset));
}

/* The file's start: the header's length, and the header. `size` gets that of the whole file. */
static struct archive encode_header(struct checkpoint *checkpoint, uint64_t *size) {
    char *facts = checkpoint->metadata ? json_dumps(checkpoint->metadata, JSON_COMPACT) : NULL;
    json_t *header = json_pack("{s:{s:s, s:s}}", "__metadata__", "sspfw_checkpoint",
                               checkpoint->needs_format_2 ? "2" : "1", "facts", facts ? facts : "{}");
    free(facts);
    json_object_update(json_object_get(header, "__metadata__"), checkpoint->weights_metadata);
    uint64_t body = 0;
    for (uint64_t i = 0; i < checkpoint->count; i++)
        describe_part(header, checkpoint->parts[i]->name, &body, checkpoint->parts[i]->size);
    describe_part(header, "checksum", &body, WORD);
    char *text = json_dumps(header, JSON_COMPACT);
    json_decref(header);
    if (!text)
        memory_exhausted();
    const uint64_t length = strlen(text);
    struct archive start = {.bytes = arena_alloc(&checkpoint->arena, WORD + length, 1),
                            .size = WORD + length};
    memcpy(mempcpy(start.bytes, &length, WORD), text, length);
    free(text);
    *size = start.size + body;
    return start;
}

/* Writes to `bytes` or, if that is NULL, to `stream`. */
static void emit(const struct checkpoint *checkpoint, const struct archive *start, FILE *stream,
                 char *bytes) {
    XXH3_state_t *hash = XXH3_createState();
    if (!hash)
        memory_exhausted();
    XXH3_64bits_reset(hash);
    uint64_t checksum = 0;
    const struct archive end = {.bytes = (unsigned char *)&checksum, .size = WORD};
    for (uint64_t i = 0; i < checkpoint->count + 2; i++) {
        const struct archive *part = i == 0                   ? start
                                     : i <= checkpoint->count ? checkpoint->parts[i - 1]
                                                              : &end;
        if (part->size == 0)
            continue;
        if (part == &end)
            checksum = XXH3_64bits_digest(hash);
        XXH3_64bits_update(hash, part->bytes, part->size);
        if (bytes)
            bytes = mempcpy(bytes, part->bytes, part->size);
        else
            fwrite(part->bytes, 1, part->size, stream);
    }
    XXH3_freeState(hash);
}

const void *checkpoint_encode(struct checkpoint *checkpoint, uint64_t *size) {
    const struct archive start = encode_header(checkpoint, size);
    char *bytes = arena_alloc(&checkpoint->arena, *size, 1);
    emit(checkpoint, &start, NULL, bytes);
    return bytes;
}

static const char *read_header(struct checkpoint *checkpoint, json_t *header, const unsigned char *body,
                               uint64_t size) {
    const char *format = NULL, *facts = NULL, *name = NULL;
    if (json_unpack(header, "{s:{s:s, s:s}}", "__metadata__", "sspfw_checkpoint", &format, "facts", &facts) !=
        0)
        return "it is no checkpoint";
    if (strcmp(format, "1") != 0 && strcmp(format, "2") != 0)
        return too_new;
    checkpoint->metadata = json_loads(facts, 0, NULL);
    json_t *entry = NULL;
    json_object_foreach(header, name, entry) {
        json_int_t first = 0, end = 0;
        if (strcmp(name, "__metadata__") == 0 || strcmp(name, "checksum") == 0)
            continue;
        if (json_unpack(entry, "{s:[II]}", "data_offsets", &first, &end) != 0 || first < 0 || end < first ||
            (uint64_t)end > size)
            return "its header is wrong";
        struct archive *part = add_part(checkpoint, name);
        part->bytes = (unsigned char *)body + first;
        part->size = (uint64_t)(end - first);
    }
    return NULL;
}

const char *checkpoint_decode(struct checkpoint *checkpoint, const void *bytes, uint64_t size) {
    const unsigned char *file = bytes;
    uint64_t length = 0, checksum = 0;
    if (size < 2 * WORD)
        return "it is cut short";
    memcpy(&length, file, WORD);
    memcpy(&checksum, file + size - WORD, WORD);
    if (length > size - 2 * WORD || checksum != hash_bytes(file, size - WORD, 0))
        return "it is damaged or cut short";
    checkpoint->loading = true;
    json_t *header = json_loadb((const char *)file + WORD, length, 0, NULL);
    const char *fault = read_header(checkpoint, header, file + WORD + length, size - WORD - length);
    json_decref(header);
    return fault;
}

static void keep_as(const struct run_folder *folder, const char *name, const char *new_name) {
    if (renameat(folder->descriptor, name, folder->descriptor, new_name) != 0 && errno != ENOENT)
        log_warning("cannot keep %s/%s: %s", folder->path, new_name, strerror(errno));
}

bool checkpoint_write(struct checkpoint *checkpoint, struct run_folder *folder, struct error *error) {

    uint64_t size = 0;
    const struct archive start = encode_header(checkpoint, &size);
    struct output_file file;
    if (!output_open_at(&file, folder_file(folder, CHECKPOINT_FILE), true, error))
        return false;
    emit(checkpoint, &start, file.stream, NULL);
    if (!output_sync(&file, error)) {
        output_discard(&file);
        return false;
    }
    keep_as(folder, CHECKPOINT_FILE, PREVIOUS_CHECKPOINT_FILE);
    if (!output_close(&file, error))
        return false;
    keep_as(folder, SUMMARY_FILE, PREVIOUS_SUMMARY_FILE); /* a resumed run has now gone past it */
    fsync(folder->descriptor);                            /* the new names too, where the file system can */
    return true;
}

bool checkpoint_read(struct checkpoint *checkpoint, struct run_folder *folder, const void **bytes,
                     uint64_t *size, const char **newest_fault, struct error *error) {
    const struct file_location files[] = {folder_file(folder, CHECKPOINT_FILE),
                                          folder_file(folder, PREVIOUS_CHECKPOINT_FILE)};
    const char *faults[] = {NULL, NULL};
    for (size_t i = 0; i < 2; i++) {
        if (!folder_has(folder, files[i].name))
            continue;
        size_t length = 0;
        *bytes = file_read_at(&checkpoint->arena, files[i], memory_installed(), &length, error);
        if (!*bytes)
            return false;
        *size = length;
        faults[i] = checkpoint_decode(checkpoint, *bytes, *size);
        if (faults[i] == too_new)
            return refuse(error, "cannot resume from %s: %s", files[i].path, too_new);
        *newest_fault = faults[0];
        if (!faults[i])
            return true;
        checkpoint_free(checkpoint);
    }
    *bytes = NULL;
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

void checkpoint_free(struct checkpoint *checkpoint) {
    json_decref(checkpoint->metadata);
    json_decref(checkpoint->weights_metadata);
    json_decref(checkpoint->index);
    arena_free(&checkpoint->arena);
    *checkpoint = (struct checkpoint){0};
}
