/* A host that allocates from a mapped file, and keeps few of its pages resident. */
#include "plugins/datasets/common/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    ALIGNMENT = 64,
    SEGMENT_UNIT = 16 << 20, /* a segment's size is a multiple of this */
    MESSAGE_BYTES = 2048
};

#define FORMAT_MESSAGE(text, format)                                                                         \
    do {                                                                                                     \
        va_list arguments;                                                                                   \
        va_start(arguments, format);                                                                         \
        vsnprintf(text, MESSAGE_BYTES, format, arguments);                                                   \
        va_end(arguments);                                                                                   \
    } while (0)

static struct spill *spill_of(const sspfw_host *host) {
    return (struct spill *)host;
}

static const sspfw_value *forward_get(const sspfw_host *host, const sspfw_value *section, const char *name) {
    const sspfw_host *outer = spill_of(host)->outer;
    return outer->get(outer, section, name);
}

__attribute__((format(printf, 2, 3))) static int32_t forward_fail(const sspfw_host *host, const char *format,
                                                                  ...) {
    const sspfw_host *outer = spill_of(host)->outer;
    char text[MESSAGE_BYTES];
    FORMAT_MESSAGE(text, format);
    return outer->fail(outer, "%s", text);
}

__attribute__((format(printf, 3, 4))) static int32_t
forward_fail_at(const sspfw_host *host, const sspfw_value *where, const char *format, ...) {
    const sspfw_host *outer = spill_of(host)->outer;
    char text[MESSAGE_BYTES];
    FORMAT_MESSAGE(text, format);
    return outer->fail_at(outer, where, "%s", text);
}

__attribute__((format(printf, 3, 4))) static void forward_log(const sspfw_host *host, uint32_t level,
                                                              const char *format, ...) {
    struct spill *spill = spill_of(host);
    char record[1 + MESSAGE_BYTES] = {(char)('0' + level)};
    FORMAT_MESSAGE(record + 1, format);
    spill->outer->log(spill->outer, level, "%s", record + 1);
    buffer_append(&spill->messages, host, record, strlen(record) + 1);
}

static void forward_parallel(const sspfw_host *host, uint64_t count,
                             void (*task)(void *context, uint64_t index), void *context) {
    const sspfw_host *outer = spill_of(host)->outer;
    outer->parallel(outer, count, task, context);
}

/* With a `start`, this replaces the segment's mapping, which frees its pages and page tables. */
static void *map_segment(const struct spill *spill, const struct spill_segment *segment) {
    return mmap(segment->start, segment->bytes, PROT_READ | PROT_WRITE,
                MAP_SHARED | (segment->start ? MAP_FIXED : 0), spill->descriptor, (off_t)segment->offset);
}

/* Returns an error number, or 0. */
static int add_segment(struct spill *spill, uint64_t bytes) {
    const struct spill_segment last =
        spill->segment_count ? spill->segments[spill->segment_count - 1] : (struct spill_segment){0};
    struct spill_segment segment = {.offset = last.offset + last.bytes,
                                    .bytes =
                                        MAX(2 * last.bytes, howmany(bytes, SEGMENT_UNIT) * SEGMENT_UNIT)};
    segment.start = map_segment(spill, &segment);
    if (segment.start == MAP_FAILED)
        return errno;
    spill->segments[spill->segment_count++] = segment;
    spill->used = 0;
    return 0;
}

/* The space is reserved on the disk, since a write to a mapping of a full disk would be a crash. */
static void *allocate_in_file(const sspfw_host *host, uint64_t count, uint64_t size) {
    struct spill *spill = spill_of(host);
    const uint64_t bytes = count * size / ALIGNMENT * ALIGNMENT + ALIGNMENT;
    const bool fits =
        spill->segment_count && spill->segments[spill->segment_count - 1].bytes - spill->used >= bytes;
    int code = fits ? 0 : add_segment(spill, bytes);
    if (!code) {
        const struct spill_segment *segment = &spill->segments[spill->segment_count - 1];
        code = posix_fallocate(spill->descriptor, (off_t)(segment->offset + spill->used), (off_t)bytes);
        if (!code) {
            spill->used += bytes;
            return segment->start + spill->used - bytes;
        }
    }
    char reason[128];
    host->fail_at(
        host, sspfw_get(host, "cache"),
        "%s: cannot write the temporary file for the cache: %s; encoding needs room there for a few "
        "times the size of the rows as text",
        spill->folder, strerror_r(code, reason, sizeof reason));
    return NULL;
}

void spill_start(struct spill *spill, const sspfw_host *outer, const char *folder, int descriptor) {
    *spill = (struct spill){.host = {.revision = outer->revision,
                                     .cores = outer->cores,
                                     .seed = outer->seed,
                                     .options = outer->options,
                                     .get = forward_get,
                                     .fail = forward_fail,
                                     .fail_at = forward_fail_at,
                                     .log = forward_log,
                                     .allocate = allocate_in_file,
                                     .parallel = forward_parallel},
                            .outer = outer,
                            .folder = folder,
                            .descriptor = descriptor};
}

void spill_stop(struct spill *spill) {
    for (uint32_t index = 0; index < spill->segment_count; index++)
        munmap(spill->segments[index].start, spill->segments[index].bytes);
    close(spill->descriptor);
    buffer_free(&spill->messages);
}

bool is_spilling(const sspfw_host *host) {
    return host->allocate == allocate_in_file;
}

void spill_touch(const sspfw_host *host, uint64_t bytes) {
    if (!is_spilling(host))
        return;
    struct spill *spill = spill_of(host);
    spill->touched += bytes;
    if (spill->touched < SPILL_RESIDENT_BYTES)
        return;
    spill->touched = 0;
    for (uint32_t index = 0; index < spill->segment_count; index++)
        map_segment(spill, &spill->segments[index]);
}

void *spill_allocate(const sspfw_host *host, size_t bytes) {
    if (is_spilling(host))
        return allocate_in_file(host, bytes, 1);
    struct buffer memory = {0};
    return buffer_reserve(&memory, host, bytes) ? memory.start : NULL;
}

bool spill_move(const sspfw_host *host, struct buffer *buffer) {
    if (!is_spilling(host) || !buffer->start)
        return true;
    void *moved = allocate_in_file(host, buffer->used, 1);
    if (!moved)
        return false;
    memcpy(moved, buffer->start, buffer->used);
    free(buffer->start);
    *buffer = (struct buffer){moved, buffer->used, buffer->used};
    return true;
}

void spill_free(const sspfw_host *host, void *memory) {
    for (uint32_t index = 0; memory && is_spilling(host) && index < spill_of(host)->segment_count; index++) {
        const struct spill_segment *segment = &spill_of(host)->segments[index];
        if ((uintptr_t)memory - (uintptr_t)segment->start < segment->bytes)
            return;
    }
    free(memory);
}
