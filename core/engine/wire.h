/* Messages as bytes, for when a worker and a server share no memory. Each rank gets its own part of a
 * request; where a function takes a `rank`, that may be ALONE for the whole. */
#ifndef CORE_ENGINE_WIRE_H
#define CORE_ENGINE_WIRE_H

#include "core/engine/message.h"
#include "core/engine/placement.h"

typedef struct {
    const void *bytes;
    uint64_t size;
} piece;

/* Memory that grows at need. Start it as {0}. */
typedef struct {
    void *bytes;
    uint64_t capacity;
} room;

static inline void *room_for(room *space, arena *memory, uint64_t size) {
    return space->bytes = arena_grow(memory, space->bytes, &space->capacity, size, 1);
}

typedef struct {
    request_header head;
    uint64_t values, wanted; /* in this part */
} request_frame;

enum {
    REQUEST_PIECES = 5,
    ANSWER_PIECES = 3
};

static inline bool request_reaches(const request_header *head, const job *work, uint32_t rank) {
    return head->kind == REQUEST_LEAVE || rank_leads(rank) ||
           (is_for_server(head) && rank_hosts(rank, &work->servers[head->target]));
}

/* A request on its way out: its bytes are the pieces, one after another. They point into the request where
 * they can, so that large vectors are not copied. Start it as {0}. */
typedef struct {
    piece pieces[REQUEST_PIECES];
    request_frame frame;
    room indices, wanted, values, encoded;
} parcel;

void request_pack(parcel *packed, arena *memory, const request *asked, const job *work, uint32_t rank);

/* A request that has come in, with room for its answer. Start it as {0}. */
typedef struct {
    request asked;
    answer reply;
    room bytes, decoded, weights, buffers;
} inbox;

/* Reads the `size` bytes in box->bytes. False if they are no whole request for this rank of this job. */
bool request_unpack(inbox *box, arena *memory, uint64_t size, const job *work, uint32_t rank);

/* Packs and unpacks, as if there were a network between. */
bool request_carry(inbox *box, arena *memory, const request *asked, const job *work, uint32_t rank);

/* The size of a whole request, and of a whole answer. */
uint64_t request_bytes(const request *asked, const job *work);

static inline uint64_t answer_bytes(const answer *given, const request *asked, const job *work) {
    const request_header *head = &asked->head;
    if (is_for_server(head))
        return sizeof given->head +
               ((given->head.kept ? 0 : head->wanted) + work->servers[head->target].plan->buffers) *
                   sizeof(float);
    return sizeof given->head +
           (head->kind == REQUEST_TAKE ? given->head.outcome * work->queues[head->target].record_size : 0);
}

/* The header, the buffers, and the weights or the records of the answer in a station's inbox. */
void answer_pack(piece pieces[static ANSWER_PIECES], const inbox *box, const job *work, uint32_t rank);

/* How many of the weights that a request wants lie in this part. */
uint64_t wanted_from(const request *asked, const server_spec *spec, slice part);

/* Puts those weights, from a shard's answer to a sparse request, in their places in the whole answer. */
void answer_merge(const answer *whole, const request *asked, slice part, const float *weights);

#endif
