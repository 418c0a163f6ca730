/* A FIFO and a priority queue of workers, each with a time. A worker is in either at most once. */
#pragma once

#include <math.h>

#include "core/base/arena.h"

struct timed_entry {
    double time;
    uint64_t tag; /* the worker's number in the low bits; above them, a counter that breaks ties */
};

/* First in, first out. */
struct fifo {
    struct timed_entry *entries;
    uint32_t capacity, first, count;
    uint32_t worker_bits; /* in a tag */
};

static inline uint32_t entry_worker(const struct fifo *fifo, struct timed_entry entry) {
    return (uint32_t)(entry.tag & ((1U << fifo->worker_bits) - 1));
}

struct fifo fifo_create(struct arena *arena, uint32_t workers);

static inline void fifo_push(struct fifo *fifo, double time, uint64_t tag) {
    const uint32_t position = fifo->first + fifo->count++;
    fifo->entries[position < fifo->capacity ? position : position - fifo->capacity] =
        (struct timed_entry){time, tag};
}

/* The first entry's time, or infinity. */
static inline double fifo_next_time(const struct fifo *fifo) {
    return fifo->count ? fifo->entries[fifo->first].time : (double)INFINITY;
}

/* The worker with `ahead` others before it, which must be fewer than `count`. */
static inline uint32_t fifo_peek(const struct fifo *fifo, uint32_t ahead) {
    const uint32_t position = fifo->first + ahead;
    return entry_worker(fifo,
                        fifo->entries[position < fifo->capacity ? position : position - fifo->capacity]);
}

static inline uint32_t fifo_pop(struct fifo *fifo) {
    const uint32_t index = entry_worker(fifo, fifo->entries[fifo->first]);
    fifo->first = fifo->first + 1 < fifo->capacity ? fifo->first + 1 : 0;
    fifo->count--;
    return index;
}

/* Doubles the capacity. */
void fifo_grow(struct fifo *fifo, struct arena *arena);

/* Both return whether the worker was there, and take time in proportion to the number of entries. */
struct event_queue;
bool fifo_remove(struct fifo *fifo, uint32_t index);
bool event_queue_remove(struct event_queue *queue, uint32_t index);

/* Earliest first. Times that are pushed in rising order, as when all steps take equally long, go to a FIFO
 * and skip the heap. */
struct event_queue {
    struct fifo rising;
    struct timed_entry *heap;
    uint32_t heap_count, count;
    uint64_t added; /* entries so far, which is the counter for the next tag */
    double latest;  /* the last time in `rising` */
};

struct event_queue event_queue_create(struct arena *arena, uint32_t workers);
void event_queue_push(struct event_queue *queue, double time, uint32_t index);
uint32_t event_queue_pop(struct event_queue *queue);

static inline double event_queue_next_time(const struct event_queue *queue) {
    const double first = fifo_next_time(&queue->rising);
    return queue->heap_count && queue->heap[0].time < first ? queue->heap[0].time : first;
}
