/* The one way to clean up: memory belongs to an arena, and is freed with it. */
#ifndef CORE_BASE_ARENA_H
#define CORE_BASE_ARENA_H

#include "core/base/error.h"

#include <stddef.h>
#include <stdint.h>

/* Start it as {0}. Not for two threads at once. */
struct arena {
    struct arena_block *blocks;
};

/* Zeroed and aligned to 64 bytes. For sizes that come from users: NULL if there is not that much. */
void *arena_try_alloc(struct arena *arena, uint64_t count, uint64_t size);

/* The same on huge pages, for what is used all over and all the time. They are slower to get, and faster to
 * use. */
void *arena_try_alloc_huge(struct arena *arena, uint64_t count, uint64_t size);

/* As arena_try, for small bookkeeping. It never returns NULL: without memory the program ends with a message.
 */
void *arena_alloc(struct arena *arena, uint64_t count, uint64_t size) __attribute__((returns_nonnull));

/* Makes room for `needed` items in an array, which may move, keeping its contents. As arena_take. */
void *arena_grow(struct arena *arena, void *array, uint64_t *capacity, uint64_t needed, uint64_t size)
    __attribute__((returns_nonnull));

char *arena_strdup(struct arena *arena, const char *text) __attribute__((returns_nonnull));
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3)
    __attribute__((returns_nonnull));

/* Frees everything. The arena can then be used again. */
void arena_free(struct arena *arena);

/* The machine's memory in bytes. */
uint64_t memory_installed(void);

_Noreturn void memory_exhausted(void);

#endif
