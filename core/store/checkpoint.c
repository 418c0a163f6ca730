/* A checkpoint's parts, and the header that lists them. */
#include "core/store/checkpoint.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    WINDOW_BYTES = 64 << 10,
    MIN_REFERRED_BYTES = 256 /* a smaller array is copied */
};

const char checkpoint_too_new[] = "it has a newer format than this sspfw reads";

/* Some of a part's bytes: at `offset` in `storage`, in `bytes` or, with neither, in the part's `copies`. */
struct extent {
    struct storage *storage;
    const char *bytes;
    uint64_t offset, size;
};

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

static float *stream_buffer(struct checkpoint *checkpoint) {
    if (!checkpoint->stream_buffer)
        checkpoint->stream_buffer = arena_alloc(&checkpoint->arena, STREAM_FLOATS, sizeof(float));
    return checkpoint->stream_buffer;
}

/* ---- Saving ---- */

static void add_extent(struct archive *part, struct extent extent) {
    struct extent *last = part->extent_count ? &part->extents[part->extent_count - 1] : NULL;
    part->size += extent.size;
    if (last && !last->storage && !last->bytes && !extent.storage && !extent.bytes) {
        last->size += extent.size;
    } else if (extent.size > 0) {
        part->extents = arena_grow(&part->owner->arena, part->extents, &part->extent_capacity,
                                   part->extent_count + 1, sizeof extent);
        part->extents[part->extent_count++] = extent;
    }
}

static void add_copy(struct archive *part, const void *bytes, uint64_t size) {
    part->copies =
        arena_grow(&part->owner->arena, part->copies, &part->copy_capacity, part->copied + size, 1);
    memcpy(part->copies + part->copied, bytes, size);
    add_extent(part, (struct extent){.offset = part->copied, .size = size});
    part->copied += size;
}

void checkpoint_merge(struct checkpoint *into, struct checkpoint *checkpoint) {
    for (uint64_t i = 0; i < checkpoint->count; i++) {
        const struct archive *part = checkpoint->parts[i];
        add_extent(checkpoint_part(into, "%s", part->name),
                   (struct extent){&checkpoint->reader, .offset = part->offset, .size = part->size});
    }
}

static bool read_extents(const struct archive *part, uint64_t offset, char *into, uint64_t size) {
    for (const struct extent *extent = part->extents; size > 0; extent++) {
        const uint64_t skipped = min_u64(offset, extent->size),
                       length = min_u64(size, extent->size - skipped);
        offset -= skipped;
        if (length == 0)
            continue;
        if (!extent->storage)
            memcpy(into, (extent->bytes ? extent->bytes : part->copies) + extent->offset + skipped, length);
        else if (!extent->storage->read(extent->storage, extent->offset + skipped, into, length))
            return false;
        into += length;
        size -= length;
    }
    return true;
}

/* The bytes, if they all lie in one array that the part refers to, or else NULL. */
static const char *find_in_array(const struct archive *part, uint64_t offset, uint64_t size) {
    const struct extent *extent = part->extents;
    for (; offset >= extent->size; extent++)
        offset -= extent->size;
    return extent->bytes && size <= extent->size - offset ? extent->bytes + offset : NULL;
}

/* With stripes, `offset` and `size` must be of whole floats, and at most STREAM_FLOATS. */
const void *archive_read(struct archive *part, uint64_t offset, void *into, uint64_t size) {
    if (!part->shards) {
        const char *in_place = find_in_array(part, offset, size);
        return in_place ? in_place : read_extents(part, offset, into, size) ? into : NULL;
    }
    const uint64_t first = offset / sizeof(float), count = size / sizeof(float);
    float *stripes = stream_buffer(part->owner);
    for (uint64_t shard = 0, before = 0; shard < part->shards; shard++) {
        const struct slice slice = slice_stripes((uint32_t)shard, part->shards, part->size / sizeof(float));
        const uint64_t start = slice_position(&slice, first), end = slice_position(&slice, first + count);
        if (!read_extents(part, (before + start) * sizeof(float), (char *)stripes,
                          (end - start) * sizeof(float)))
            return NULL;
        slice_place(&slice, first, count, stripes, into);
        before += slice.count;
    }
    return into;
}

bool checkpoint_read_body(struct checkpoint *checkpoint, uint64_t offset, void *into, uint64_t size) {
    if (offset > checkpoint->body_size || size > checkpoint->body_size - offset)
        return false;
    if (checkpoint->loading)
        return checkpoint->reader.read(&checkpoint->reader, offset, into, size);
    uint64_t low = 0;
    for (uint64_t high = checkpoint->count; low + 1 < high;)
        *(checkpoint->parts[(low + high) / 2]->offset <= offset ? &low : &high) = (low + high) / 2;
    for (uint64_t done = 0, length = 0; done < size; done += length) {
        const struct archive *part = checkpoint->parts[low++];
        length = min_u64(size - done, part->offset + part->size - (offset + done));
        if (!read_extents(part, offset + done - part->offset, (char *)into + done, length))
            return false;
    }
    return true;
}

static void describe_part(json_t *header, const char *name, uint64_t offset, uint64_t size) {
    const uint64_t end = offset + size;
    json_object_set_new(header, name,
                        json_pack("{s:s, s:[I], s:[II]}", "dtype", "U8", "shape", (json_int_t)size,
                                  "data_offsets", (json_int_t)offset, (json_int_t)end));
}

const char *checkpoint_header(struct checkpoint *checkpoint) {
    char *facts = checkpoint->metadata ? json_dumps(checkpoint->metadata, JSON_COMPACT) : NULL;
    json_t *header = json_pack("{s:{s:s, s:s}}", "__metadata__", "sspfw_checkpoint",
                               checkpoint->needs_format_2 ? "2" : "1", "facts", facts ? facts : "{}");
    free(facts);
    json_object_update(json_object_get(header, "__metadata__"), checkpoint->weights_metadata);
    checkpoint->body_size = 0;
    for (uint64_t i = 0; i < checkpoint->count; i++) {
        struct archive *part = checkpoint->parts[i];
        describe_part(header, part->name, part->offset = checkpoint->body_size, part->size);
        checkpoint->body_size += part->size;
    }
    describe_part(header, "checksum", checkpoint->body_size, sizeof(uint64_t));
    char *text = json_dumps(header, JSON_COMPACT);
    json_decref(header);
    if (!text)
        memory_exhausted();
    checkpoint->header = arena_strdup(&checkpoint->arena, text);
    free(text);
    return checkpoint->header;
}

/* ---- Loading ---- */

static bool read_through_windows(struct storage *reader, uint64_t offset, void *into, uint64_t size) {
    struct checkpoint *checkpoint = (struct checkpoint *)reader;
    if (!checkpoint->body)
        return false;
    if (size > WINDOW_BYTES / 4)
        return checkpoint->body->read(checkpoint->body, offset, into, size);
    struct checkpoint_window *window = checkpoint->windows, *oldest = window;
    for (; window < checkpoint->windows + CHECKPOINT_WINDOWS; window++) {
        if (offset >= window->offset && offset + size <= window->offset + window->size)
            break;
        oldest = window->last_use < oldest->last_use ? window : oldest;
    }
    if (window == checkpoint->windows + CHECKPOINT_WINDOWS) {
        window = oldest;
        window->bytes = window->bytes ? window->bytes : arena_alloc(&checkpoint->arena, WINDOW_BYTES, 1);
        window->offset = offset;
        window->size = min_u64(WINDOW_BYTES, checkpoint->body_size - offset);
        if (!checkpoint->body->read(checkpoint->body, offset, window->bytes, window->size)) {
            window->size = 0;
            return false;
        }
    }
    window->last_use = ++checkpoint->reads;
    if (size > 0)
        memcpy(into, window->bytes + (offset - window->offset), size);
    return true;
}

/* `part` must have room for `count` floats, though fewer are picked. */
static bool pick_from_body(struct storage *reader, uint64_t offset, const struct slice *slice, uint64_t first,
                           uint64_t count, float *part) {
    struct checkpoint *checkpoint = (struct checkpoint *)reader;
    if (checkpoint->body && checkpoint->body->pick)
        return checkpoint->body->pick(checkpoint->body, offset, slice, first, count, part);
    if (!checkpoint_read_body(checkpoint, offset + first * sizeof(float), part, count * sizeof(float)))
        return false;
    slice_pick(slice, first, count, part, part);
    return true;
}

static void load_slice(struct archive *part, const struct slice *slice, float *values,
                       struct storage *storage) {
    struct checkpoint *checkpoint = part->owner;
    const uint64_t end = slice->count ? slice_index(slice, slice->count - 1) + 1 : slice->first;
    checkpoint->damaged |= slice->count > 0 && end > part->size / sizeof(float);
    float *buffer = stream_buffer(checkpoint);
    for (uint64_t first = slice->first; first < end && !checkpoint->damaged; first += STREAM_FLOATS) {
        const uint64_t count = min_u64(STREAM_FLOATS, end - first), start = slice_position(slice, first),
                       size = (slice_position(slice, first + count) - start) * sizeof(float);
        checkpoint->damaged = !pick_from_body(&checkpoint->reader, part->offset, slice, first, count, buffer);
        if (values)
            memcpy(values + start, buffer, size);
        else if (!checkpoint->damaged)
            checkpoint->damaged = !storage->write(storage, start * sizeof(float), buffer, size);
    }
    part->position = end * sizeof(float);
}

static const char *read_header(struct checkpoint *checkpoint, json_t *header) {
    const char *format = NULL, *facts = NULL, *name = NULL;
    if (json_unpack(header, "{s:{s:s, s:s}}", "__metadata__", "sspfw_checkpoint", &format, "facts", &facts) !=
        0)
        return "it is no checkpoint";
    if (strcmp(format, "1") != 0 && strcmp(format, "2") != 0)
        return checkpoint_too_new;
    checkpoint->metadata = json_loads(facts, 0, NULL);
    json_t *entry = NULL;
    json_object_foreach(header, name, entry) {
        json_int_t first = 0, end = 0;
        if (strcmp(name, "__metadata__") == 0 || strcmp(name, "checksum") == 0)
            continue;
        if (json_unpack(entry, "{s:[II]}", "data_offsets", &first, &end) != 0 || first < 0 || end < first ||
            (uint64_t)end > checkpoint->body_size)
            return "its header is wrong";
        struct archive *part = add_part(checkpoint, name);
        part->offset = (uint64_t)first;
        part->size = (uint64_t)(end - first);
    }
    return NULL;
}

const char *checkpoint_open(struct checkpoint *checkpoint, const char *header, struct storage *body,
                            uint64_t body_size) {
    checkpoint->reader = (struct storage){.read = read_through_windows, .pick = pick_from_body};
    checkpoint->loading = true;
    checkpoint->header = header;
    checkpoint->body = body;
    checkpoint->body_size = body_size;
    json_t *parsed = json_loads(header, 0, NULL);
    const char *fault = read_header(checkpoint, parsed);
    json_decref(parsed);
    return fault;
}

/* ---- Both directions ---- */

void archive_bytes(struct archive *part, void *bytes, uint64_t size) {
    if (size == 0)
        return;
    if (!part->owner->loading) {
        add_copy(part, bytes, size);
    } else if (part->position > part->size || size > part->size - part->position ||
               !checkpoint_read_body(part->owner, part->offset + part->position, bytes, size)) {
        memset(bytes, 0, size);
        part->owner->damaged = true;
    } else {
        part->position += size;
    }
}

void archive_array(struct archive *part, void *bytes, uint64_t size) {
    if (part->owner->loading || size < MIN_REFERRED_BYTES)
        archive_bytes(part, bytes, size);
    else
        add_extent(part, (struct extent){.bytes = bytes, .size = size});
}

void archive_bool(struct archive *part, void *flag, uint64_t size) {
    uint8_t *byte = flag;
    archive_bytes(part, byte, size);
    if (*byte > 1) {
        *byte = 0;
        part->owner->damaged = true;
    }
}

void archive_count(struct archive *part, uint64_t *count, uint64_t limit) {
    ARCHIVE(part, *count);
    if (part->owner->loading && *count > limit) {
        *count = 0;
        part->owner->damaged = true;
    }
}

void archive_slice(struct archive *part, const struct slice *slice, float *values, struct storage *storage) {
    if (part->owner->loading) {
        load_slice(part, slice, values, storage);
        return;
    }
    part->shards = slice->shards;
    if (values)
        archive_array(part, values, slice->count * sizeof(float));
    else
        add_extent(part, (struct extent){storage, .size = slice->count * sizeof(float)});
}

void checkpoint_close(struct checkpoint *checkpoint) {
    if (checkpoint->file)
        close(checkpoint->file->descriptor);
    checkpoint->file = NULL;
    checkpoint->body = NULL;
}

void checkpoint_free(struct checkpoint *checkpoint) {
    checkpoint_close(checkpoint);
    json_decref(checkpoint->metadata);
    json_decref(checkpoint->weights_metadata);
    json_decref(checkpoint->index);
    arena_free(&checkpoint->arena);
    *checkpoint = (struct checkpoint){0};
}
