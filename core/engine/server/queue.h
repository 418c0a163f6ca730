/* A bounded queue of records, with the workers that wait to put or to take. Each kind is served in the order
 * of arrival. */
#pragma once

#include "core/engine/server/dispatcher_worker.h"

struct wait_list {
    uint32_t first, last; /* `first` is NONE if nobody waits */
};

struct queue {
    const struct queue_spec *spec;
    struct dispatcher_worker *workers;
    struct ready_list *ready;
    unsigned char *records; /* a ring buffer */
    uint64_t oldest, count; /* the position of the oldest record, and the number of records */
    struct wait_list putters, takers;
    uint64_t put, taken, dropped; /* records so far */
};

bool queue_create(struct queue *queue, struct arena *arena, const struct queue_spec *spec,
                  struct dispatcher_worker *workers, struct ready_list *ready, struct error *error);

/* Handles a put or a take, which must already be its worker's open request. Workers that may now go on are
 * added to `ready`, with their records written. */
void queue_receive(struct queue *queue, const struct request *request, struct answer *answer);

/* Releases every waiting worker: a taker gets the records that there are, and a putter's remaining records
 * are dropped. */
void queue_release(struct queue *queue);

static inline unsigned char *queue_record(const struct queue *queue, uint64_t age) {
    return queue->records + (queue->oldest + age) % queue->spec->capacity * queue->spec->record_size;
}
