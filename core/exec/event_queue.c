/* A ring buffer and a binary heap. */
#include "core/exec/event_queue.h"

#include "core/settings/settings.h"

_Static_assert(MAX_WORKERS <= 1 << WORKER_BITS, "a worker's number must fit in a tag");

struct fifo fifo_create(struct arena *arena, uint32_t workers) {
    return (struct fifo){.entries = arena_alloc(arena, workers, sizeof(struct timed_entry)),
                         .capacity = workers};
}

struct event_queue event_queue_create(struct arena *arena, uint32_t workers) {
    return (struct event_queue){.rising = fifo_create(arena, workers),
                                .heap = arena_alloc(arena, workers, sizeof(struct timed_entry))};
}

static bool earlier(struct timed_entry a, struct timed_entry b) {
    return a.time < b.time || (a.time == b.time && a.tag < b.tag);
}

static void sift_up(struct timed_entry *entries, uint32_t position, struct timed_entry entry) {
    for (; position > 0 && earlier(entry, entries[(position - 1) / 2]); position = (position - 1) / 2)
        entries[position] = entries[(position - 1) / 2];
    entries[position] = entry;
}

void event_queue_push(struct event_queue *queue, double time, uint32_t index) {
    const struct timed_entry entry = {time, queue->added++ << WORKER_BITS | index};
    queue->count++;
    if (queue->rising.count > 0 && time < queue->latest) {
        sift_up(queue->heap, queue->heap_count++, entry);
        return;
    }
    queue->latest = time;
    fifo_push(&queue->rising, time, entry.tag);
}

/* The hole at the root moves down to a leaf before the last entry fills it and sifts up. That entry is
 * usually late, so this halves the comparisons. */
uint32_t event_queue_pop(struct event_queue *queue) {
    struct timed_entry *entries = queue->heap;
    struct fifo *rising = &queue->rising;
    queue->count--;
    if (queue->heap_count == 0 || (rising->count > 0 && earlier(rising->entries[rising->first], entries[0])))
        return fifo_pop(rising);
    const uint32_t index = entry_worker(entries[0]);
    const uint32_t count = --queue->heap_count;
    uint32_t gap = 0;
    for (uint32_t child = 1; child < count; child = 2 * gap + 1) {
        child += child + 1 < count && earlier(entries[child + 1], entries[child]);
        entries[gap] = entries[child];
        gap = child;
    }
    sift_up(entries, gap, entries[count]);
    return index;
}
