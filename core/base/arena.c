/* Arenas: a list of separate allocations, so that sanitizers still see each one's bounds. */
#include "core/base/arena.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    ALIGNMENT = 64,
    MIN_MAPPED_BYTES = 256 << 10, /* smaller blocks come from malloc */
    HUGE_PAGE = 2 << 20
};

/* Takes up the ALIGNMENT bytes before the memory that it describes. */
struct arena_block {
    struct arena_block *next, **link; /* `link` is the previous block's `next` */
    void *start;                      /* as it came from malloc */
    size_t bytes;                     /* that were asked for, and this header's */
    size_t mapped;                    /* bytes from mmap, or 0 if it came from malloc */
};

uint64_t memory_installed(void) {
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

void memory_exhausted(void) {
    fputs("error: out of memory\n", stderr);
    _exit(STATUS_FAILED);
}

/* What a large block is mapped for. */
enum use {
    USE_PLAIN,
    USE_HUGE_PAGES,
    USE_LITTLE /* only the addresses are reserved */
};

/* Blocks are aligned by hand, because posix_memalign leaves a small free chunk beside each, and ten thousand
 * workers' worth of those slow malloc down. But the slack would hide a write past the end from a sanitizer,
 * so builds with ASan, and clang's (for the fuzzers), use posix_memalign. */
static struct arena_block *new_small_block(size_t bytes) {
    void *start = NULL;
#if defined(__SANITIZE_ADDRESS__) || defined(__clang__)
    if (posix_memalign(&start, ALIGNMENT, bytes) != 0)
        return NULL;
#else
    start = malloc(bytes + ALIGNMENT - _Alignof(max_align_t));
    if (!start)
        return NULL;
#endif
    struct arena_block *block = memset((char *)start + -(uintptr_t)start % ALIGNMENT, 0, bytes);
    block->start = start;
    return block;
}

static struct arena_block *new_block(size_t bytes, enum use use) {
    const bool only_reserves = use == USE_LITTLE;
    if (bytes < MIN_MAPPED_BYTES)
        return new_small_block(bytes);
    if (!only_reserves && bytes > memory_installed())
        return NULL;

    /* Linux aligns a mapping of whole huge pages to them, so one is made and then cut to size. */
    const size_t pages_bytes = bytes + -bytes % (size_t)sysconf(_SC_PAGESIZE);
    const size_t surplus = bytes > HUGE_PAGE && !only_reserves ? -pages_bytes % HUGE_PAGE : 0;
    void *start = mmap(NULL, bytes + surplus, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | (only_reserves ? MAP_NORESERVE : 0), -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    if (surplus > 0)
        munmap((char *)start + pages_bytes, surplus);
    if (use != USE_PLAIN) /* before the header is written, which would bring in a small page */
        madvise(start, bytes, only_reserves ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
    ((struct arena_block *)start)->mapped = bytes;
    return start;
}

static void free_block(struct arena_block *block) {
    if (block->mapped)
        munmap(block, block->mapped);
    else
        free(block->start);
}

static void *allocate(struct arena *arena, uint64_t count, uint64_t size, enum use use) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || __builtin_add_overflow(bytes, ALIGNMENT, &bytes))
        return NULL;
    struct arena_block *block = new_block(bytes, use);
    if (!block)
        return NULL;
    block->bytes = bytes;
    block->next = arena->blocks;
    if (block->next)
        block->next->link = &block->next;
    arena->blocks = block;
    return (char *)block + ALIGNMENT;
}

void *arena_try_alloc(struct arena *arena, uint64_t count, uint64_t size) {
    return allocate(arena, count, size, USE_PLAIN);
}

void *arena_try_reserve(struct arena *arena, uint64_t count, uint64_t size) {
    return allocate(arena, count, size, USE_LITTLE);
}

void memory_discard(void *bytes, uint64_t size) {
    const uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE), before = -(uintptr_t)bytes % page;
    if (size > before)
        madvise((char *)bytes + before, (size - before) / page * page, MADV_DONTNEED);
}

void *arena_try_alloc_huge(struct arena *arena, uint64_t count, uint64_t size) {
    return allocate(arena, count, size, USE_HUGE_PAGES);
}

void *arena_alloc(struct arena *arena, uint64_t count, uint64_t size) {
    void *result = arena_try_alloc(arena, count, size);
    if (!result)
        memory_exhausted();
    return result;
}

void *arena_grow(struct arena *arena, void *array, uint64_t *capacity, uint64_t needed, uint64_t size) {
    if (array && needed <= *capacity)
        return array;
    const uint64_t larger = needed > 2 * *capacity ? needed : 2 * *capacity;
    void *moved = arena_alloc(arena, larger, size);
    if (array) {
        memcpy(moved, array, *capacity * size);
        /* Unlinks the old block. It is not the head of the list, since the new one is. */
        struct arena_block *old = (struct arena_block *)(void *)((char *)array - ALIGNMENT);
        *old->link = old->next;
        if (old->next)
            old->next->link = old->link;
        free_block(old);
    }
    *capacity = larger;
    return moved;
}

char *arena_strdup(struct arena *arena, const char *text) {
    const size_t bytes = strlen(text) + 1;
    return memcpy(arena_alloc(arena, bytes, 1), text, bytes);
}

char *arena_printf(struct arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    const size_t bytes = length < 0 ? 1 : (size_t)length + 1;
    char *text = arena_alloc(arena, bytes, 1);
    va_start(arguments, format);
    vsnprintf(text, bytes, format, arguments);
    va_end(arguments);
    return text;
}

uint64_t arena_bytes(const struct arena *arena) {
    uint64_t bytes = 0;
    for (const struct arena_block *block = arena->blocks; block; block = block->next)
        bytes += block->bytes;
    return bytes;
}

void arena_free(struct arena *arena) {
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free_block(block);
    }
}
