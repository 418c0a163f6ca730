/* A byte array that grows, for data whose size is unknown until it has been read. */
#pragma once

#include "plugins/datasets/common/messages.h"

/* Start it as {0}. Unlike host->allocate, it may be used in a parallel task. */
struct buffer {
    void *start;
    size_t used, capacity; /* in bytes */
};

/* The slow path of buffer_reserve. */
bool buffer_grow(struct buffer *buffer, const sspfw_host *host, size_t more);

/* Makes room for `more` bytes after those used. The contents may move. */
static inline bool buffer_reserve(struct buffer *buffer, const sspfw_host *host, size_t more) {
    return (buffer->start && buffer->capacity - buffer->used >= more) || buffer_grow(buffer, host, more);
}

static inline char *buffer_end(const struct buffer *buffer) {
    return (char *)buffer->start + buffer->used;
}

bool buffer_append(struct buffer *buffer, const sspfw_host *host, const void *bytes, size_t count);
void buffer_free(struct buffer *buffer);

/* Asks for huge pages for a large array that is about to be filled. They save page faults, and TLB misses. */
void prefer_huge_pages(void *start, size_t bytes);

/* Formats a path that lives as long as the instance. Gives NULL on failure. */
char *format_path(const sspfw_host *host, const char *format, ...) __attribute__((format(printf, 2, 3)));
