/* Moving records from putters, through the ring, to takers. */
#include "core/engine/queue.h"

#include <inttypes.h>
#include <string.h>

static uint64_t smaller(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

bool queue_create(struct queue *made, struct arena *arena, const struct queue_spec *spec,
                  struct waiter *waiters, struct roll *due, struct error *error) {
    *made = (struct queue){
        .spec = spec, .waiters = waiters, .due = due, .putters.first = NONE, .takers.first = NONE};
    const double bytes = (double)spec->capacity * (double)spec->record_size;
    if (bytes <= (double)memory_installed())
        made->records = arena_try_alloc(arena, spec->capacity, spec->record_size);
    return made->records ||
           refuse_at(error, spec->section,
                     "queue `%s` needs %.3g GB for %" PRIu64 " records; lower its `capacity`", spec->name,
                     bytes / 1e9, spec->capacity);
}

static void line_up(struct queue *self, struct waiting_line *side, uint32_t worker) {
    *(side->first == NONE ? &side->first : &self->waiters[side->last].next) = worker;
    side->last = worker;
}

static void let_go(struct queue *self, struct waiting_line *side) {
    roll_add(self->due, side->first);
    side->first = self->waiters[side->first].next;
}

static void forget(struct queue *self, uint64_t count) {
    self->oldest = (self->oldest + count) % self->spec->capacity;
    self->count -= count;
}

/* Both return whether anything moved. */
static bool feed(struct queue *self) {
    if (self->putters.first == NONE || self->count == self->spec->capacity)
        return false;
    struct waiter *from = &self->waiters[self->putters.first];
    const uint64_t size = self->spec->record_size, total = from->asked->head.values;
    for (; from->placed < total && self->count < self->spec->capacity; from->placed++, self->put++)
        memcpy(queue_record(self, self->count++), (const char *)from->asked->cargo + from->placed * size,
               size);
    if (from->placed >= total)
        let_go(self, &self->putters);
    return true;
}

static bool serve(struct queue *self, bool with_any) {
    if (self->takers.first == NONE)
        return false;
    const struct waiter *to = &self->waiters[self->takers.first];
    if (self->count < to->asked->head.values && !with_any)
        return false;
    const uint64_t size = self->spec->record_size, count = smaller(self->count, to->asked->head.wanted);
    for (uint64_t i = 0; i < count; i++)
        memcpy((char *)to->reply->records + i * size, queue_record(self, i), size);
    to->reply->head.outcome = (uint32_t)count;
    self->taken += count;
    forget(self, count);
    let_go(self, &self->takers);
    return true;
}

static bool make_way(struct queue *self) {
    if (self->putters.first == NONE || !self->spec->drops_oldest)
        return false;
    const struct waiter *from = &self->waiters[self->putters.first];
    const uint64_t count = smaller(self->count, from->asked->head.values - from->placed);
    self->dropped += count;
    forget(self, count);
    return true;
}

void queue_handle(struct queue *self, const struct request *asked, struct answer *reply) {
    const struct request_header *head = &asked->head;
    reply->head.outcome = 0;
    if (head->kind == REQUEST_TAKE && head->values == 0 && self->takers.first != NONE) {
        roll_add(self->due, head->worker); /* it will not wait, and what there is belongs to those that do */
        return;
    }
    self->waiters[head->worker] = (struct waiter){.asked = asked, .reply = reply, .next = NONE};
    line_up(self, head->kind == REQUEST_PUT ? &self->putters : &self->takers, head->worker);
    while (feed(self) || serve(self, false) || make_way(self))
        continue;
}

void queue_release(struct queue *self) {
    while (serve(self, true))
        continue;
    while (self->putters.first != NONE) {
        const struct waiter *from = &self->waiters[self->putters.first];
        self->put += from->asked->head.values - from->placed;
        self->dropped += from->asked->head.values - from->placed;
        let_go(self, &self->putters);
    }
}
