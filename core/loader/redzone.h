/* Allocations with a known pattern on both sides, which shows whether a plugin has written out of bounds. */
#pragma once

#include "core/base/arena.h"

struct redzone {
    const char *name;
    unsigned char *bytes;
    uint64_t size, margin;
    struct redzone *next;
};

/* As arena_try_alloc, and adds the allocation to `list`. `name` is for messages. */
void *redzone_allocate(struct arena *arena, struct redzone **list, const char *name, uint64_t count,
                       uint64_t size);

/* If a redzone has changed, the error says that `writer` wrote there. */
bool redzones_intact(const struct redzone *list, const char *writer, struct error *error);
