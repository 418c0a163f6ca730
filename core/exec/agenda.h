/* Two ways to order workers by time. A worker is in either at most once. */
#ifndef CORE_EXEC_AGENDA_H
#define CORE_EXEC_AGENDA_H

#include "core/base/arena.h"

#include <math.h>

struct appointment {
    double time;
    uint64_t tag; /* the worker, and above that a count that keeps equal times in the order of their coming */
};

enum {
    WORKER_BITS = 20
};

static inline uint32_t appointed_worker(struct appointment entry) {
    return (uint32_t)(entry.tag & ((1 << WORKER_BITS) - 1));
}

/* First in, first out. */
struct line {
    struct appointment *entries;
    uint32_t capacity, first, count;
};

struct line line_create(struct arena *arena, uint32_t workers);

static inline void line_add(struct line *turns, double time, uint64_t tag) {
    const uint32_t place = turns->first + turns->count++;
    turns->entries[place < turns->capacity ? place : place - turns->capacity] =
        (struct appointment){time, tag};
}

/* The first entry's time, or infinity. */
static inline double line_next_time(const struct line *turns) {
    return turns->count ? turns->entries[turns->first].time : (double)INFINITY;
}

/* The worker with `ahead` others before it, which must be fewer than `count`. */
static inline uint32_t line_peek(const struct line *turns, uint32_t ahead) {
    const uint32_t place = turns->first + ahead;
    return appointed_worker(turns->entries[place < turns->capacity ? place : place - turns->capacity]);
}

static inline uint32_t line_take(struct line *turns) {
    const uint32_t index = appointed_worker(turns->entries[turns->first]);
    turns->first = turns->first + 1 < turns->capacity ? turns->first + 1 : 0;
    turns->count--;
    return index;
}

/* Earliest first. Times that come in rising order, as they do when all steps take equally long, need no heap.
 */
struct timers {
    struct line rising;
    struct appointment *heap;
    uint32_t heap_count, count;
    uint64_t added;
    double latest; /* in `rising` */
};

struct timers timers_create(struct arena *arena, uint32_t workers);
void timers_add(struct timers *turns, double time, uint32_t index);
uint32_t timers_take(struct timers *turns);

static inline double timers_next_time(const struct timers *turns) {
    const double first = line_next_time(&turns->rising);
    return turns->heap_count && turns->heap[0].time < first ? turns->heap[0].time : first;
}

#endif
