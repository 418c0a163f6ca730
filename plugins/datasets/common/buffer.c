/* Growing memory. */
#include "plugins/datasets/common/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SMALLEST = 64,
    CHECKED_FROM = 64 << 20
};

/* Linux grants more than it has, and later kills the process without a word. */
static bool beyond_the_machine(size_t bytes) {
    return bytes > CHECKED_FROM && bytes / (size_t)sysconf(_SC_PAGESIZE) > (size_t)sysconf(_SC_PHYS_PAGES);
}

bool buffer_enlarge(struct buffer *memory, const sspfw_host *host, size_t more) {
    const size_t capacity = memory->used + (more > memory->used / 2 ? more : memory->used / 2) + SMALLEST;
    void *moved = capacity < more || beyond_the_machine(capacity) ? NULL : realloc(memory->start, capacity);
    if (!moved)
        return refuse(host, "the data does not fit in memory: it needs more than %.3g GB in one piece",
                      ((double)memory->used + (double)more) / 1e9);
    memory->start = moved;
    memory->capacity = capacity;
    return true;
}

bool buffer_append(struct buffer *memory, const sspfw_host *host, const void *bytes, size_t count) {
    if (!buffer_reserve(memory, host, count))
        return false;
    if (count)
        memcpy(buffer_end(memory), bytes, count);
    memory->used += count;
    return true;
}

void buffer_free(struct buffer *memory) {
    free(memory->start);
    *memory = (struct buffer){0};
}

char *lasting_text(const sspfw_host *host, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const size_t bytes = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = host->allocate(host, bytes, 1);
    if (!text)
        return NULL;
    va_start(arguments, format);
    vsnprintf(text, bytes, format, arguments);
    va_end(arguments);
    return text;
}
