/* Requests and answers as bytes, for when a worker and a server share no memory. Each rank gets its own slice
 * of a request. A `rank` of SINGLE_PROCESS stands for all of it. */
#pragma once

#include "core/engine/job/message.h"
#include "core/engine/job/placement.h"

struct span {
    const void *bytes;
    uint64_t size;
};

/* A buffer that grows as needed. Zero-initialize it. */
struct buffer {
    void *bytes;
    uint64_t capacity;
};

static inline void *buffer_reserve(struct buffer *buffer, struct arena *arena, uint64_t size) {
    return buffer->bytes = arena_grow(arena, buffer->bytes, &buffer->capacity, size, 1);
}

/* The first bytes of a packed request. */
struct request_frame {
    struct request_header header;
    uint64_t value_count, wanted_count; /* as in the header, but only within this rank's slice */
};

enum {
    REQUEST_SPANS = 5,
    ANSWER_SPANS = 4
};

/* Whether a serving rank gets a slice of the request, and so answers it. */
static inline bool request_reaches(const struct request_header *header, const struct job *job,
                                   uint32_t rank) {
    return header->kind == REQUEST_LEAVE || rank_is_leader(rank) ||
           (is_for_server(header) && rank_hosts(rank, &job->servers[header->target]));
}

/* A request as a list of spans, which are sent one after another. They point into the request where they can,
 * so that large vectors are not copied. Zero-initialize it. */
struct packed_request {
    struct span spans[REQUEST_SPANS];
    struct request_frame frame;
    struct metric_report reports[MAX_POLICY_METRICS]; /* they follow the frame in its span */
    struct buffer indices, wanted, values, encoded;
};

void request_pack(struct packed_request *packed, struct arena *arena, const struct request *request,
                  const struct job *job, uint32_t rank);

/* A request that has been unpacked, with the memory for its answer. Zero-initialize it. */
struct received_request {
    struct request request;
    struct answer answer;
    struct buffer bytes, decoded;           /* the request as it came, and its values once decompressed */
    struct buffer indices;                  /* of a sparse request, from the start of the slice */
    struct buffer weights, buffers, extras; /* for the answer; the records of a take go in `weights` */
};

/* Unpacks the `size` bytes in received->bytes. False if they are not a valid request for this rank of this
 * job. */
bool request_unpack(struct received_request *received, struct arena *arena, uint64_t size,
                    const struct job *job, uint32_t rank);

/* Rewrites the `*size` bytes in received->bytes, a whole request from a checkpoint of format 1, for
 * request_unpack. False if they are damaged. */
bool request_upgrade(struct received_request *received, struct arena *arena, uint64_t *size,
                     const struct job *job);

/* Packs and unpacks, as if there were a network between. */
bool request_round_trip(struct received_request *received, struct arena *arena, const struct request *request,
                        const struct job *job, uint32_t rank);

/* The size of a whole request, and of a whole answer. A worker's own vectors are left out, since a real
 * device would keep them, and so are a policy's metrics. */
uint64_t request_bytes(const struct request *request, const struct job *job);

static inline uint64_t answer_bytes(const struct answer *answer, const struct request *request,
                                    const struct job *job) {
    const struct request_header *header = &request->header;
    if (header->kind == REQUEST_TAKE)
        return sizeof answer->header + answer->header.outcome * job->queues[header->target].record_size;
    if (!is_for_server(header))
        return sizeof answer->header;
    const struct server_spec *spec = &job->servers[header->target];
    const uint64_t weights = answer->header.unchanged ? 0 : header->wanted_count;
    return sizeof answer->header +
           (weights + spec->layout->buffers + spec->answer_extras * spec->layout->weights) * sizeof(float);
}

/* The size of an answer's first span. */
static inline uint64_t answer_header_bytes(const struct job *job) {
    return sizeof(struct answer_header) + (job->main_server->chooses ? sizeof(struct assignment) : 0);
}

/* Makes the spans of an answer: its header, the buffers, the weights or the records, and the extras. */
void answer_pack(struct span spans[static ANSWER_SPANS], const struct received_request *received,
                 const struct job *job, uint32_t rank);

/* Copies the answer to a whole request into its worker's memory. */
void answer_copy(struct answer *to, const struct received_request *received, const struct job *job);

/* How many of the weights that a request wants lie in this slice. */
uint64_t wanted_in_slice(const struct request *request, const struct server_spec *spec, struct slice slice);

/* `whole` has a place for each of the indices. This fills in those that the slice holds, from `part`. */
void slice_merge(const struct slice *slice, const uint64_t *indices, uint64_t count, const float *part,
                 float *whole);
