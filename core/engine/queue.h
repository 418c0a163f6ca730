/* A bounded queue of records, with the workers that wait at it. Both sides are served in the order that they
 * came. */
#ifndef CORE_ENGINE_QUEUE_H
#define CORE_ENGINE_QUEUE_H

#include "core/engine/job.h"
#include "core/engine/message.h"

/* One for each worker, shared by all queues: it waits at one at most. */
typedef struct {
    const request *asked;
    answer *reply;
    uint64_t placed; /* of the records that it puts */
    uint32_t next;   /* in its line, or NONE */
} waiter;

typedef struct {
    uint32_t first, last; /* `first` is NONE if nobody waits */
} waiting_line;

/* Start it as {0}. */
typedef struct {
    const queue_spec *spec;
    waiter *waiters;
    roll *due;
    unsigned char *records; /* a ring */
    uint64_t oldest, count;
    waiting_line putters, takers;
    uint64_t put, taken, dropped; /* records so far */
} queue;

bool queue_create(queue *made, arena *memory, const queue_spec *spec, waiter *waiters, roll *due,
                  failure *error);

/* Handles a put or a take. Those that may now go on join `due`, with their records written. */
void queue_handle(queue *self, const request *asked, answer *reply);

/* Lets all go on: a taker with what there is, and a putter with the rest of its records dropped. */
void queue_release(queue *self);

static inline unsigned char *queue_record(const queue *self, uint64_t age) {
    return self->records + (self->oldest + age) % self->spec->capacity * self->spec->record_size;
}

#endif
