/* Two queues of workers, each of which is in a queue at most once. */
#ifndef CORE_EXEC_QUEUES_H
#define CORE_EXEC_QUEUES_H

#include "core/base/arena.h"

#include <math.h>

typedef struct {
    double time;
    uint64_t tag; /* the worker, and above that a count that keeps equal times in the order of their coming */
} appointment;

enum {
    WORKER_BITS = 20
};

static inline uint32_t appointed_worker(appointment entry) {
    return (uint32_t)(entry.tag & ((1 << WORKER_BITS) - 1));
}

/* First in, first out. */
typedef struct {
    appointment *entries;
    uint32_t capacity, first, count;
} line;

line line_create(arena *memory, uint32_t workers);

static inline void line_add(line *queue, double time, uint64_t tag) {
    const uint32_t place = queue->first + queue->count++;
    queue->entries[place < queue->capacity ? place : place - queue->capacity] = (appointment){time, tag};
}

/* The first entry's time, or infinity. */
static inline double line_next_time(const line *queue) {
    return queue->count ? queue->entries[queue->first].time : (double)INFINITY;
}

/* The worker with `ahead` others before it, which must be fewer than `count`. */
static inline uint32_t line_peek(const line *queue, uint32_t ahead) {
    const uint32_t place = queue->first + ahead;
    return appointed_worker(queue->entries[place < queue->capacity ? place : place - queue->capacity]);
}

static inline uint32_t line_take(line *queue) {
    const uint32_t index = appointed_worker(queue->entries[queue->first]);
    queue->first = queue->first + 1 < queue->capacity ? queue->first + 1 : 0;
    queue->count--;
    return index;
}

/* Earliest first. Times that come in rising order, as they do when all steps take equally long, need no heap.
 */
typedef struct {
    line rising;
    appointment *heap;
    uint32_t heap_count, count;
    uint64_t added;
    double latest; /* in `rising` */
} timers;

timers timers_create(arena *memory, uint32_t workers);
void timers_add(timers *queue, double time, uint32_t index);
uint32_t timers_take(timers *queue);

static inline double timers_next_time(const timers *queue) {
    const double first = line_next_time(&queue->rising);
    return queue->heap_count && queue->heap[0].time < first ? queue->heap[0].time : first;
}

#endif
