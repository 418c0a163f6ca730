/* All that passes between a worker and the server. A worker has at most one request open. */
#ifndef CORE_ENGINE_MESSAGE_H
#define CORE_ENGINE_MESSAGE_H

#include "core/engine/layout.h"

#include <sspfw/policy.h>

typedef enum {
    REQUEST_JOIN, /* the first: it asks for the weights to start from */
    REQUEST_PUSH,
    REQUEST_LEAVE /* the last: it gets no answer */
} request_kind;

/* The part of a request that has no pointers. */
typedef struct {
    uint32_t kind, worker;
    uint32_t steps, finite_steps;
    uint32_t steps_per_push;
    uint32_t invalid_streak; /* the worker's longest run of steps that were not finite */
    uint32_t valid;          /* 0 if the push has no vector */
    uint32_t converged;      /* its batch loss fell below the tolerance */
    uint64_t base_version, samples;
    uint64_t steps_left; /* of the worker's own budget */
    double loss;         /* summed over the finite steps */

    /* Of the whole request, of which a shard sees a part. */
    uint64_t values, wanted; /* how many it sends, and how many its answer has */
    uint64_t bytes;          /* on a network */
} request_header;

/* It and its arrays stay as they are until it is answered. */
typedef struct {
    request_header head;
    sspfw_vector vector;
    const float *buffers;
    const uint64_t *wanted; /* the weights to answer with; NULL for all */
    uint64_t wanted_count;
} request;

typedef struct {
    uint64_t version;
    double rate;        /* of that version */
    uint64_t allowance; /* the most steps that the worker may have taken in all */
    uint64_t kept;      /* 1 if no weights come, and the worker keeps its own */
} answer_header;

/* The asker supplies the memory. */
typedef struct {
    answer_header head;
    parameters values;

    /* If the answer will be on its way before the server's weights next change, they need not be copied. */
    bool may_borrow;
    const float *weights; /* values.weights, or the server's own */
} answer;

#endif
