/* A ring buffer and a binary heap. */
#include "core/exec/event_queue.h"

#include "core/settings/settings.h"

/* Checkpoints of release 0.1.0 have tags with the narrow field. */
enum {
    NARROW_BITS = 20,
    WIDE_BITS = 25
};
_Static_assert(2 * MAX_WORKERS <= 1 << WIDE_BITS, "a worker's number must fit in a tag, with room to spare");

struct fifo fifo_create(struct arena *arena, uint32_t workers) {
    return (struct fifo){.entries = arena_alloc(arena, workers, sizeof(struct timed_entry)),
                         .capacity = workers,
                         .worker_bits = 2 * workers <= 1 << NARROW_BITS ? NARROW_BITS : WIDE_BITS};
}

static struct timed_entry *fifo_entry(const struct fifo *fifo, uint32_t ahead) {
    const uint32_t position = fifo->first + ahead;
    return &fifo->entries[position < fifo->capacity ? position : position - fifo->capacity];
}

void fifo_grow(struct fifo *fifo, struct arena *arena) {
    struct timed_entry *entries = arena_alloc(arena, 2 * (uint64_t)fifo->capacity, sizeof *entries);
    for (uint32_t i = 0; i < fifo->count; i++)
        entries[i] = *fifo_entry(fifo, i);
    fifo->entries = entries;
    fifo->first = 0;
    fifo->capacity *= 2;
}

bool fifo_remove(struct fifo *fifo, uint32_t index) {
    uint32_t ahead = 0;
    while (ahead < fifo->count && fifo_peek(fifo, ahead) != index)
        ahead++;
    if (ahead == fifo->count)
        return false;
    for (; ahead > 0; ahead--)
        *fifo_entry(fifo, ahead) = *fifo_entry(fifo, ahead - 1);
    fifo_pop(fifo);
    return true;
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
    const struct timed_entry entry = {time, queue->added++ << queue->rising.worker_bits | index};
    queue->count++;
    if (queue->rising.count > 0 && time < queue->latest) {
        sift_up(queue->heap, queue->heap_count++, entry);
        return;
    }
    queue->latest = time;
    fifo_push(&queue->rising, time, entry.tag);
}

/* The hole moves down to a leaf before the last entry fills it and sifts up. That entry is usually late, so
 * this halves the comparisons. */
static void remove_from_heap(struct event_queue *queue, uint32_t gap) {
    struct timed_entry *entries = queue->heap;
    const uint32_t count = --queue->heap_count;
    if (gap == count)
        return;
    for (uint32_t child = 2 * gap + 1; child < count; child = 2 * gap + 1) {
        child += child + 1 < count && earlier(entries[child + 1], entries[child]);
        entries[gap] = entries[child];
        gap = child;
    }
    sift_up(entries, gap, entries[count]);
}

uint32_t event_queue_pop(struct event_queue *queue) {
    struct fifo *rising = &queue->rising;
    queue->count--;
    if (queue->heap_count == 0 ||
        (rising->count > 0 && earlier(rising->entries[rising->first], queue->heap[0])))
        return fifo_pop(rising);
    const uint32_t index = entry_worker(rising, queue->heap[0]);
    remove_from_heap(queue, 0);
    return index;
}

bool event_queue_remove(struct event_queue *queue, uint32_t index) {
    uint32_t position = 0;
    while (position < queue->heap_count && entry_worker(&queue->rising, queue->heap[position]) != index)
        position++;
    if (position < queue->heap_count)
        remove_from_heap(queue, position);
    else if (!fifo_remove(&queue->rising, index))
        return false;
    queue->count--;
    return true;
}
