/* Filling and checking redzones. */
#include "core/loader/redzone.h"

#include <inttypes.h>
#include <string.h>

static const int pattern = 0x15; /* four such bytes are a tiny float, so that adding to it changes it */
static const uint64_t min_margin = 1 << 10, max_margin = 1 << 18;

void *redzone_allocate(struct arena *arena, struct redzone **list, const char *name, uint64_t count,
                       uint64_t size) {
    uint64_t bytes = 0, margin = min_margin;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > UINT64_MAX / 2)
        return NULL;
    while (margin < bytes && margin < max_margin)
        margin *= 2;
    unsigned char *start = arena_try_alloc(arena, bytes + 2 * margin, 1);
    if (!start)
        return NULL;
    memset(start, pattern, margin);
    memset(start + margin + bytes, pattern, margin);
    struct redzone *redzone = arena_alloc(arena, 1, sizeof *redzone);
    *redzone = (struct redzone){name, start + margin, bytes, margin, *list};
    *list = redzone;
    return redzone->bytes;
}

static bool is_untouched(const unsigned char *margin, uint64_t size) {
    return margin[0] == pattern && memcmp(margin, margin + 1, size - 1) == 0;
}

bool redzones_intact(const struct redzone *list, const char *writer, struct error *error) {
    for (const struct redzone *redzone = list; redzone; redzone = redzone->next) {
        const unsigned char *end = redzone->bytes + redzone->size;
        const bool after = !is_untouched(end, redzone->margin);
        if (!after && is_untouched(redzone->bytes - redzone->margin, redzone->margin))
            continue;
        uint64_t reach = redzone->margin;
        while (*(after ? end + reach - 1 : redzone->bytes - reach) == pattern)
            reach--;
        return fail(error,
                    "%s writes up to %" PRIu64 " bytes %s of %s, which has %" PRIu64
                    " bytes; check the bounds of its loops",
                    writer, reach, after ? "past the end" : "before the start", redzone->name, redzone->size);
    }
    return true;
}
