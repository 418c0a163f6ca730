/* Memory with a known pattern on both sides of it, which shows whether a plugin has written out of bounds. */
#ifndef CORE_LOADER_FENCE_H
#define CORE_LOADER_FENCE_H

#include "core/base/arena.h"

struct fence {
    const char *name;
    unsigned char *bytes;
    uint64_t size, margin;
    struct fence *next;
};

/* As arena_try, and adds the memory to a list. `name` is for messages. */
void *fence_allocate(struct arena *arena, struct fence **list, const char *name, uint64_t count,
                     uint64_t size);

/* If not, the error says that `writer` wrote there. */
bool fences_intact(const struct fence *list, const char *writer, struct error *error);

#endif
