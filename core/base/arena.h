/* The one way to clean up: memory belongs to an arena, and is freed with it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "core/base/error.h"

/* Zero-initialize it. Not for two threads at once. */
struct arena {
    struct arena_block *blocks;
};

/* Zeroed and aligned to 64 bytes. For sizes that come from users: NULL if there is not that much. */
void *arena_try_alloc(struct arena *arena, uint64_t count, uint64_t size);

/* As arena_try_alloc, on huge pages: slower to get, and faster for large arrays that are in constant use. */
void *arena_try_alloc_huge(struct arena *arena, uint64_t count, uint64_t size);

/* As arena_try_alloc, for an array of which little is used: it may be larger than the machine's memory. */
void *arena_try_reserve(struct arena *arena, uint64_t count, uint64_t size);

/* Gives back the whole pages within some bytes of a large array. Those then read as zeros. */
void memory_discard(void *bytes, uint64_t size);

/* As arena_try_alloc, for small sizes. Without memory the program ends with a message. */
void *arena_alloc(struct arena *arena, uint64_t count, uint64_t size) __attribute__((returns_nonnull));

/* Grows an array to hold `needed` items. It may move, and keeps its contents. It never returns NULL. */
void *arena_grow(struct arena *arena, void *array, uint64_t *capacity, uint64_t needed, uint64_t size)
    __attribute__((returns_nonnull));

char *arena_strdup(struct arena *arena, const char *text) __attribute__((returns_nonnull));
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3)
    __attribute__((returns_nonnull));

/* The size of all that it holds, whether or not that has been touched. */
uint64_t arena_bytes(const struct arena *arena);

/* Frees everything. The arena can then be used again. */
void arena_free(struct arena *arena);

/* The machine's memory in bytes. */
uint64_t memory_installed(void);

_Noreturn void memory_exhausted(void);
