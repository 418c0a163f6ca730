/* Messages as bytes, for when a worker and a server share no memory. Each rank gets its own part of a
 * request; where a function takes a `rank`, that may be ALONE for the whole. */
#ifndef CORE_ENGINE_WIRE_H
#define CORE_ENGINE_WIRE_H

#include "core/engine/message.h"
#include "core/engine/placement.h"

struct piece {
    const void *bytes;
    uint64_t size;
};

/* Memory that grows at need. Start it as {0}. */
struct room {
    void *bytes;
    uint64_t capacity;
};

static inline void *room_for(struct room *space, struct arena *arena, uint64_t size) {
    return space->bytes = arena_grow(arena, space->bytes, &space->capacity, size, 1);
}

struct request_frame {
    struct request_header head;
    uint64_t values, wanted; /* in this part */
};

enum {
    REQUEST_PIECES = 5,
    ANSWER_PIECES = 3
};

static inline bool request_reaches(const struct request_header *head, const struct job *work, uint32_t rank) {
    return head->kind == REQUEST_LEAVE || rank_leads(rank) ||
           (is_for_server(head) && rank_hosts(rank, &work->servers[head->target]));
}

/* A request on its way out: its bytes are the pieces, one after another. They point into the request where
 * they can, so that large vectors are not copied. Start it as {0}. */
struct parcel {
    struct piece pieces[REQUEST_PIECES];
    struct request_frame frame;
    struct room indices, wanted, values, encoded;
};

void request_pack(struct parcel *packed, struct arena *arena, const struct request *asked,
                  const struct job *work, uint32_t rank);

/* A request that has come in, with room for its answer. Start it as {0}. */
struct inbox {
    struct request asked;
    struct answer reply;
    struct room bytes, decoded, weights, buffers;
};

/* Reads the `size` bytes in box->bytes. False if they are no whole request for this rank of this job. */
bool request_unpack(struct inbox *box, struct arena *arena, uint64_t size, const struct job *work,
                    uint32_t rank);

/* Packs and unpacks, as if there were a network between. */
bool request_carry(struct inbox *box, struct arena *arena, const struct request *asked,
                   const struct job *work, uint32_t rank);

/* The size of a whole request, and of a whole answer. */
uint64_t request_bytes(const struct request *asked, const struct job *work);

static inline uint64_t answer_bytes(const struct answer *given, const struct request *asked,
                                    const struct job *work) {
    const struct request_header *head = &asked->head;
    if (is_for_server(head))
        return sizeof given->head +
               ((given->head.kept ? 0 : head->wanted) + work->servers[head->target].plan->buffers) *
                   sizeof(float);
    return sizeof given->head +
           (head->kind == REQUEST_TAKE ? given->head.outcome * work->queues[head->target].record_size : 0);
}

/* The header, the buffers, and the weights or the records of the answer in a station's inbox. */
void answer_pack(struct piece pieces[static ANSWER_PIECES], const struct inbox *box, const struct job *work,
                 uint32_t rank);

/* How many of the weights that a request wants lie in this part. */
uint64_t wanted_from(const struct request *asked, const struct server_spec *spec, struct slice part);

/* Puts those weights, from a shard's answer to a sparse request, in their places in the whole answer. */
void answer_merge(const struct answer *whole, const struct request *asked, struct slice part,
                  const float *weights);

#endif
