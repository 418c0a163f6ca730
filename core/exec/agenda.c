/* A ring and a binary heap. */
#include "core/exec/agenda.h"

#include "core/engine/settings.h"

_Static_assert(MAX_WORKERS <= 1 << WORKER_BITS, "a worker's number must fit in a tag");

struct line line_create(struct arena *arena, uint32_t workers) {
    return (struct line){.entries = arena_alloc(arena, workers, sizeof(struct appointment)),
                         .capacity = workers};
}

struct timers timers_create(struct arena *arena, uint32_t workers) {
    return (struct timers){.rising = line_create(arena, workers),
                           .heap = arena_alloc(arena, workers, sizeof(struct appointment))};
}

static bool earlier(struct appointment a, struct appointment b) {
    return a.time < b.time || (a.time == b.time && a.tag < b.tag);
}

static void rise(struct appointment *entries, uint32_t place, struct appointment entry) {
    for (; place > 0 && earlier(entry, entries[(place - 1) / 2]); place = (place - 1) / 2)
        entries[place] = entries[(place - 1) / 2];
    entries[place] = entry;
}

void timers_add(struct timers *turns, double time, uint32_t index) {
    const struct appointment entry = {time, turns->added++ << WORKER_BITS | index};
    turns->count++;
    if (turns->rising.count > 0 && time < turns->latest) {
        rise(turns->heap, turns->heap_count++, entry);
        return;
    }
    turns->latest = time;
    line_add(&turns->rising, time, entry.tag);
}

/* The gap sinks all the way before the last entry fills it. That entry is usually late, so this halves the
 * comparisons. */
uint32_t timers_take(struct timers *turns) {
    struct appointment *entries = turns->heap;
    struct line *rising = &turns->rising;
    turns->count--;
    if (turns->heap_count == 0 || (rising->count > 0 && earlier(rising->entries[rising->first], entries[0])))
        return line_take(rising);
    const uint32_t index = appointed_worker(entries[0]);
    const uint32_t count = --turns->heap_count;
    uint32_t gap = 0;
    for (uint32_t child = 1; child < count; child = 2 * gap + 1) {
        child += child + 1 < count && earlier(entries[child + 1], entries[child]);
        entries[gap] = entries[child];
        gap = child;
    }
    rise(entries, gap, entries[count]);
    return index;
}
