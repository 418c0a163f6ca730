/* Asking for memory ahead of its use, so that several cache misses overlap. */
#pragma once

#include <stddef.h>

enum {
    CACHE_LINE = 64,
    MAX_PREFETCH_BYTES = 2048
};

/* Prefetches for writing. Does nothing for a long range, which the processor prefetches well by itself. */
static inline void prefetch(const void *start, size_t size) {
    for (size_t offset = 0; size <= MAX_PREFETCH_BYTES && offset < size; offset += CACHE_LINE) {
#if defined(__x86_64__)
        /* The builtin would ask only to read, unless the whole program were built for newer processors. */
        __asm__ volatile("prefetchw (%0)" : : "r"((const char *)start + offset));
#else
        __builtin_prefetch((const char *)start + offset, 1);
#endif
    }
}
