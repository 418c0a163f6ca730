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

static inline void line_add(line *queue, double time, uint32_t index) {
    const uint32_t place = queue->first + queue->count++;
    queue->entries[place < queue->capacity ? place : place - queue->capacity] = (appointment){time, index};
}

/* The first entry's time, or infinity. */
static inline double line_next_time(const line *queue) {
    return queue->count ? queue->entries[queue->first].time : (double)INFINITY;
}

static inline uint32_t line_take(line *queue) {
    const uint32_t index = appointed_worker(queue->entries[queue->first]);
    queue->first = queue->first + 1 < queue->capacity ? queue->first + 1 : 0;
    queue->count--;
    return index;
}

/* Earliest first. */
typedef struct {
    appointment *entries;
    uint32_t count;
    uint64_t added;
} timers;

timers timers_create(arena *memory, uint32_t workers);
void timers_add(timers *queue, double time, uint32_t index);
uint32_t timers_take(timers *queue);

static inline double timers_next_time(const timers *queue) {
    return queue->count ? queue->entries[0].time : (double)INFINITY;
}

#endif
