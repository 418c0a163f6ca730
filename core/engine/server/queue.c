/* Moving records from the workers that put, through the ring buffer, to the workers that take. */
#include "core/engine/server/queue.h"

#include <inttypes.h>
#include <string.h>

#include "core/base/minmax.h"

bool queue_create(struct queue *queue, struct arena *arena, const struct queue_spec *spec,
                  struct dispatcher_worker *workers, struct ready_list *ready, struct error *error) {
    *queue = (struct queue){
        .spec = spec, .workers = workers, .ready = ready, .putters.first = NONE, .takers.first = NONE};
    const double bytes = (double)spec->capacity * (double)spec->record_size;
    if (bytes <= (double)memory_available())
        queue->records = arena_try_alloc(arena, spec->capacity, spec->record_size);
    return queue->records ||
           refuse_at(error, spec->section,
                     "queue `%s` needs %.3g GB for %" PRIu64 " records; lower its `capacity`", spec->name,
                     bytes / 1e9, spec->capacity);
}

static void wait_list_push(struct queue *queue, struct wait_list *list, uint32_t worker) {
    queue->workers[worker].records_put = 0;
    queue->workers[worker].next_waiting = NONE;
    *(list->first == NONE ? &list->first : &queue->workers[list->last].next_waiting) = worker;
    list->last = worker;
}

static void release_first(struct queue *queue, struct wait_list *list) {
    ready_list_add(queue->ready, list->first);
    list->first = queue->workers[list->first].next_waiting;
}

static void discard_oldest(struct queue *queue, uint64_t count) {
    queue->oldest = (queue->oldest + count) % queue->spec->capacity;
    queue->count -= count;
}

/* This and the next two functions return whether they changed anything. */
static bool move_from_putter(struct queue *queue) {
    if (queue->putters.first == NONE || queue->count == queue->spec->capacity)
        return false;
    struct dispatcher_worker *putter = &queue->workers[queue->putters.first];
    const uint64_t size = queue->spec->record_size, total = putter->request->header.value_count;
    for (; putter->records_put < total && queue->count < queue->spec->capacity;
         putter->records_put++, queue->put++)
        memcpy(queue_record(queue, queue->count++),
               (const char *)putter->request->payload + putter->records_put * size, size);
    if (putter->records_put >= total)
        release_first(queue, &queue->putters);
    return true;
}

static bool move_to_taker(struct queue *queue, bool ignore_minimum) {
    if (queue->takers.first == NONE)
        return false;
    const struct dispatcher_worker *taker = &queue->workers[queue->takers.first];
    if (queue->count < taker->request->header.value_count && !ignore_minimum)
        return false;
    const uint64_t size = queue->spec->record_size,
                   count = min_u64(queue->count, taker->request->header.wanted_count);
    for (uint64_t i = 0; i < count; i++)
        memcpy((char *)taker->answer->records + i * size, queue_record(queue, i), size);
    taker->answer->header.outcome = (uint32_t)count;
    queue->taken += count;
    discard_oldest(queue, count);
    release_first(queue, &queue->takers);
    return true;
}

static bool drop_for_putter(struct queue *queue) {
    if (queue->putters.first == NONE || !queue->spec->drops_oldest)
        return false;
    const struct dispatcher_worker *putter = &queue->workers[queue->putters.first];
    const uint64_t count = min_u64(queue->count, putter->request->header.value_count - putter->records_put);
    queue->dropped += count;
    discard_oldest(queue, count);
    return true;
}

void queue_receive(struct queue *queue, const struct request *request, struct answer *answer) {
    const struct request_header *header = &request->header;
    answer->header.outcome = 0;
    /* A take of no minimum does not wait, and any records belong to the takers that do. */
    if (header->kind == REQUEST_TAKE && header->value_count == 0 && queue->takers.first != NONE) {
        ready_list_add(queue->ready, header->worker);
        return;
    }
    wait_list_push(queue, header->kind == REQUEST_PUT ? &queue->putters : &queue->takers, header->worker);
    while (move_from_putter(queue) || move_to_taker(queue, false) || drop_for_putter(queue))
        continue;
}

void queue_release(struct queue *queue) {
    while (move_to_taker(queue, true))
        continue;
    while (queue->putters.first != NONE) {
        const struct dispatcher_worker *putter = &queue->workers[queue->putters.first];
        queue->put += putter->request->header.value_count - putter->records_put;
        queue->dropped += putter->request->header.value_count - putter->records_put;
        release_first(queue, &queue->putters);
    }
}
