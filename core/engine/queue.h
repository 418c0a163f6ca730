/* A bounded queue of records, with the workers that wait at it. Both sides are served in the order that they
 * came. */
#ifndef CORE_ENGINE_QUEUE_H
#define CORE_ENGINE_QUEUE_H

#include "core/engine/job.h"
#include "core/engine/message.h"

/* One for each worker, shared by all queues: it waits at one at most. */
struct waiter {
    const struct request *asked;
    struct answer *reply;
    uint64_t placed; /* of the records that it puts */
    uint32_t next;   /* in its line, or NONE */
};

struct waiting_line {
    uint32_t first, last; /* `first` is NONE if nobody waits */
};

/* Start it as {0}. */
struct queue {
    const struct queue_spec *spec;
    struct waiter *waiters;
    struct roll *due;
    unsigned char *records; /* a ring */
    uint64_t oldest, count;
    struct waiting_line putters, takers;
    uint64_t put, taken, dropped; /* records so far */
};

bool queue_create(struct queue *made, struct arena *arena, const struct queue_spec *spec,
                  struct waiter *waiters, struct roll *due, struct error *error);

/* Handles a put or a take. Those that may now go on join `due`, with their records written. */
void queue_handle(struct queue *self, const struct request *asked, struct answer *reply);

/* Lets all go on: a taker with what there is, and a putter with the rest of its records dropped. */
void queue_release(struct queue *self);

static inline unsigned char *queue_record(const struct queue *self, uint64_t age) {
    return self->records + (self->oldest + age) % self->spec->capacity * self->spec->record_size;
}

#endif
