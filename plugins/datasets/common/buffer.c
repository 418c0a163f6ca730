/* Growing byte arrays. */
#include "plugins/datasets/common/buffer.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MIN_CAPACITY = 64,
    HUGE_PAGE_BYTES = 2 << 20,
    LARGE_ALLOCATION = 64 << 20
};

/* Linux grants more memory than it has, and later kills the process with no message. */
static bool exceeds_physical_memory(size_t bytes) {
    return bytes > LARGE_ALLOCATION &&
           bytes / (size_t)sysconf(_SC_PAGESIZE) > (size_t)sysconf(_SC_PHYS_PAGES);
}

bool buffer_grow(struct buffer *buffer, const sspfw_host *host, size_t more) {
    const size_t capacity = buffer->used + (more > buffer->used / 2 ? more : buffer->used / 2) + MIN_CAPACITY;
    void *moved =
        capacity < more || exceeds_physical_memory(capacity) ? NULL : realloc(buffer->start, capacity);
    if (!moved)
        return refuse(host, "the data does not fit in memory: it needs more than %.3g GB in one piece",
                      ((double)buffer->used + (double)more) / 1e9);
    buffer->start = moved;
    buffer->capacity = capacity;
    return true;
}

bool buffer_append(struct buffer *buffer, const sspfw_host *host, const void *bytes, size_t count) {
    if (!buffer_reserve(buffer, host, count))
        return false;
    if (count)
        memcpy(buffer_end(buffer), bytes, count);
    buffer->used += count;
    return true;
}

void buffer_free(struct buffer *buffer) {
    free(buffer->start);
    *buffer = (struct buffer){0};
}

void prefer_huge_pages(void *start, size_t bytes) {
    if (bytes < 2 * (size_t)HUGE_PAGE_BYTES)
        return;
    const size_t offset = (uintptr_t)start % (size_t)sysconf(_SC_PAGESIZE);
    madvise((char *)start - offset, bytes + offset, MADV_HUGEPAGE);
}

char *format_path(const sspfw_host *host, const char *format, ...) {
    char *text = host->allocate(host, PATH_MAX, 1);
    va_list arguments;
    va_start(arguments, format);
    if (text)
        vsnprintf(text, PATH_MAX, format, arguments);
    va_end(arguments);
    return text;
}
