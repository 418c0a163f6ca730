/* Memory that grows, for what has no known size until it has been read. */
#ifndef DATASETS_COMMON_BUFFER_H
#define DATASETS_COMMON_BUFFER_H

#include "plugins/datasets/common/failure.h"

/* Start it as {0}. Unlike host->allocate, it may be used in a parallel task. */
struct buffer {
    void *start;
    size_t used, capacity; /* in bytes */
};

bool buffer_enlarge(struct buffer *memory, const sspfw_host *host, size_t more);

/* Makes room for `more` bytes after those used. The contents may move. */
static inline bool buffer_reserve(struct buffer *memory, const sspfw_host *host, size_t more) {
    return (memory->start && memory->capacity - memory->used >= more) || buffer_enlarge(memory, host, more);
}

static inline char *buffer_end(const struct buffer *memory) {
    return (char *)memory->start + memory->used;
}

bool buffer_append(struct buffer *memory, const sspfw_host *host, const void *bytes, size_t count);
void buffer_free(struct buffer *memory);

/* Text that lives as long as the instance, or NULL. */
char *lasting_text(const sspfw_host *host, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
