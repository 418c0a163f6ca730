/* The records of the zip format, with the 64-bit extension that large arrays need. */
#include "plugins/datasets/npz/zip.h"

#include <string.h>

/* The fixed part of each record, in bytes. */
enum {
    LOCAL_HEADER = 30,
    DIRECTORY_ENTRY = 46,
    END_RECORD = 22,
    END64_LOCATOR = 20,
    END64_RECORD = 56
};

enum {
    LONGEST_COMMENT = 65535,
    BLOCK = 64 << 10,
    LARGEST_STEP = 1 << 30,
    STORED = 0,
    DEFLATED = 8,
    ENCRYPTED = 1,
    EXTRA_SIZES64 = 1
};

static bool damaged(const struct source *source, const char *why) {
    return refuse(source->host, "%s: the archive is cut short or corrupt: %s", source->path, why);
}

static bool fits(const struct source *source, uint64_t offset, uint64_t count) {
    return offset <= source->size && count <= source->size - offset;
}

static bool read_record(const struct source *source, uint64_t offset, const char *signature, uint8_t *record,
                        size_t size) {
    if (!fits(source, offset, size))
        return damaged(source, "a record lies beyond its end");
    return source_read_at(source, offset, record, size) &&
           (memcmp(record, signature, 4) == 0 || damaged(source, "a record is not where it should be"));
}

/* From then on, reading at an offset goes to the copy. */
static bool copy_to_disk(struct zip_archive *archive) {
    struct source *source = &archive->source;
    char block[BLOCK];
    archive->copy = tmpfile();
    source->size = 0;
    for (size_t got = BLOCK; got == BLOCK; source->size += got) {
        if (!source_read(source, block, BLOCK, &got))
            return false;
        if (!archive->copy || fwrite(block, 1, got, archive->copy) != got || fflush(archive->copy) != 0)
            return refuse(source->host, "%s: there is no room in /tmp for a copy of it; give a plain file",
                          source->path);
    }
    source->descriptor = fileno(archive->copy);
    return true;
}

static bool refuse_as_no_archive(const struct source *source) {
    char start[6] = {0};
    if (!source_read_at(source, 0, start, source->size < sizeof start ? source->size : sizeof start))
        return false;
    if (memcmp(start, "PK", 2) == 0)
        return damaged(source, "its directory is missing");
    return refuse(source->host, "%s: this is %s; write one with numpy.savez(path, x=x, y=y)", source->path,
                  memcmp(start, "\x93NUMPY", sizeof start) == 0 ? "a single array, not an .npz archive"
                                                                : "not an .npz archive");
}

static bool locate_directory(const struct source *source, uint64_t *offset, uint64_t *size) {
    uint8_t tail[END64_LOCATOR + END_RECORD + LONGEST_COMMENT];
    const size_t count = source->size < sizeof tail ? source->size : sizeof tail;
    if (!source_read_at(source, source->size - count, tail, count))
        return false;
    size_t end = count;
    while (end >= END_RECORD && memcmp(tail + end - END_RECORD, "PK\5\6", 4) != 0)
        end--;
    if (end < END_RECORD)
        return refuse_as_no_archive(source);
    const uint8_t *record = tail + end - END_RECORD;
    *size = little_endian(record + 12, 4);
    *offset = little_endian(record + 16, 4);
    if (end < END_RECORD + END64_LOCATOR || memcmp(record - END64_LOCATOR, "PK\6\7", 4) != 0)
        return true;
    uint8_t record64[END64_RECORD];
    if (!read_record(source, little_endian(record - END64_LOCATOR + 8, 8), "PK\6\6", record64,
                     sizeof record64))
        return false;
    *size = little_endian(record64 + 40, 8);
    *offset = little_endian(record64 + 48, 8);
    return true;
}

bool zip_open(struct zip_archive *archive, const sspfw_host *host, const char *path) {
    *archive = (struct zip_archive){0};
    const struct source *source = &archive->source;
    uint64_t offset = 0, size = 0;
    if (!source_open(&archive->source, host, path) || (!source->plain && !copy_to_disk(archive)) ||
        !locate_directory(source, &offset, &size))
        return false;
    if (!fits(source, offset, size))
        return damaged(source, "its directory lies beyond its end");
    if (!buffer_reserve(&archive->directory, host, size))
        return false;
    archive->directory.used = size;
    return source_read_at(source, offset, archive->directory.start, size);
}

/* Sizes that do not fit in 32 bits follow in an extra field, in this order. */
static void widen_sizes(struct zip_entry *entry, const uint8_t *extra, size_t left) {
    uint64_t *const sizes[] = {&entry->size, &entry->packed_size, &entry->offset};
    while (left >= 4 && little_endian(extra + 2, 2) <= left - 4) {
        const size_t length = 4 + little_endian(extra + 2, 2);
        for (size_t index = 0, cursor = 4; little_endian(extra, 2) == EXTRA_SIZES64 && index < 3; index++)
            if (*sizes[index] == UINT32_MAX && cursor + 8 <= length) {
                *sizes[index] = little_endian(extra + cursor, 8);
                cursor += 8;
            }
        extra += length;
        left -= length;
    }
}

bool zip_next_entry(const struct zip_archive *archive, size_t *position, struct zip_entry *entry) {
    const uint8_t *record = (const uint8_t *)archive->directory.start + *position;
    const size_t left = archive->directory.used - *position;
    if (left < DIRECTORY_ENTRY || memcmp(record, "PK\1\2", 4) != 0)
        return damaged(&archive->source, "its directory cannot be read");
    *entry = (struct zip_entry){.name = (const char *)record + DIRECTORY_ENTRY,
                                .flags = (uint32_t)little_endian(record + 8, 2),
                                .method = (uint32_t)little_endian(record + 10, 2),
                                .checksum = (uint32_t)little_endian(record + 16, 4),
                                .packed_size = little_endian(record + 20, 4),
                                .size = little_endian(record + 24, 4),
                                .name_length = little_endian(record + 28, 2),
                                .offset = little_endian(record + 42, 4)};
    const size_t extra_length = little_endian(record + 30, 2), comment_length = little_endian(record + 32, 2);
    const size_t length = DIRECTORY_ENTRY + entry->name_length + extra_length + comment_length;
    if (length > left)
        return damaged(&archive->source, "its directory cannot be read");
    widen_sizes(entry, record + DIRECTORY_ENTRY + entry->name_length, extra_length);
    *position += length;
    return true;
}

bool zip_open_member(struct zip_member *member, const struct zip_archive *archive,
                     const struct zip_entry *entry) {
    const struct source *source = &archive->source;
    *member = (struct zip_member){
        .source = source, .entry = *entry, .packed_left = entry->packed_size, .left = entry->size};
    if (entry->flags & ENCRYPTED || (entry->method != STORED && entry->method != DEFLATED))
        return refuse(source->host, "%s: it is encrypted, or packed otherwise than by numpy.savez_compressed",
                      source->path);
    uint8_t header[LOCAL_HEADER];
    if (!read_record(source, entry->offset, "PK\3\4", header, sizeof header))
        return false;
    member->offset =
        entry->offset + LOCAL_HEADER + little_endian(header + 26, 2) + little_endian(header + 28, 2);
    if (!fits(source, member->offset, entry->packed_size) ||
        entry->size > entry->packed_size * (entry->method == STORED ? 1 : DEFLATE_BEST_RATIO))
        return damaged(source, "it cannot hold an array of the size that it states");
    if (entry->method == DEFLATED) {
        member->inflating = inflateInit2(&member->stream, -MAX_WBITS) == Z_OK;
        if (!member->inflating)
            return refuse(source->host, "%s: there is not enough memory to unpack it", source->path);
    }
    return buffer_reserve(&member->input, source->host, BLOCK);
}

static bool refill(struct zip_member *member) {
    const size_t count = member->packed_left < BLOCK ? member->packed_left : BLOCK;
    member->stream.next_in = member->input.start;
    member->stream.avail_in = (uInt)count;
    member->offset += count;
    member->packed_left -= count;
    return source_read_at(member->source, member->offset - count, member->input.start, count);
}

/* Gives between 0 and `count` bytes. */
static bool unpack_some(struct zip_member *member, uint8_t *into, size_t count, size_t *got) {
    z_stream *stream = &member->stream;
    if (stream->avail_in == 0 && !refill(member))
        return false;
    if (!member->inflating) {
        *got = count < stream->avail_in ? count : stream->avail_in;
        memcpy(into, stream->next_in, *got);
        stream->next_in += *got;
        stream->avail_in -= (uInt)*got;
        return true;
    }
    stream->next_out = into;
    stream->avail_out = count < LARGEST_STEP ? (uInt)count : LARGEST_STEP;
    const int result = inflate(stream, Z_NO_FLUSH);
    *got = (size_t)(stream->next_out - into);
    return result == Z_OK || (result == Z_STREAM_END && *got == member->left) ||
           damaged(member->source, "an array cannot be unpacked");
}

bool zip_read(struct zip_member *member, void *into, size_t count) {
    if (count > member->left)
        return damaged(member->source, "an array ends too soon");
    for (size_t done = 0, got = 0; done < count; done += got, member->left -= got)
        if (!unpack_some(member, (uint8_t *)into + done, count - done, &got))
            return false;
    if (count)
        member->checksum = (uint32_t)crc32_z(member->checksum, into, count);
    return member->left > 0 || member->checksum == member->entry.checksum ||
           damaged(member->source, "an array's checksum is wrong");
}

void zip_close_member(struct zip_member *member) {
    if (member->inflating)
        inflateEnd(&member->stream);
    member->inflating = false;
    buffer_free(&member->input);
}

void zip_close(struct zip_archive *archive) {
    if (archive->copy)
        fclose(archive->copy);
    archive->copy = NULL;
    source_close(&archive->source);
    buffer_free(&archive->directory);
}
