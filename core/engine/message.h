/* All that passes between a worker and the servers and queues. A worker has at most one request open. */
#ifndef CORE_ENGINE_MESSAGE_H
#define CORE_ENGINE_MESSAGE_H

#include "core/engine/layout.h"

#include <sspfw/policy.h>

/* Checkpoints store the numbers. */
enum request_kind {
    /* For the server `target`. */
    REQUEST_JOIN, /* a built-in worker's first: it asks for the weights to start from */
    REQUEST_PUSH,
    REQUEST_PULL,

    REQUEST_LEAVE,  /* the last: it gets no answer */
    REQUEST_PUT,    /* `values` records for the queue `target` */
    REQUEST_TAKE,   /* from `values` to `wanted` records of it */
    REQUEST_REPORT, /* `values` readings. With none it only counts a step, or asks for an allowance */
    REQUEST_SAVE,   /* the weights and the buffers for the file of the server `target` */
    REQUEST_STOP,
    REQUEST_KINDS
};

/* The part of a request that has no pointers. */
struct request_header {
    uint8_t kind;
    uint8_t valid;     /* 0 if the push has no vector */
    uint8_t converged; /* its batch loss fell below the tolerance, or its plugin chose to leave */
    uint8_t unused;
    uint32_t worker, target;
    uint32_t worked;              /* the worker's steps since its last request */
    uint32_t steps, finite_steps; /* the gradients in a push. For a built-in worker, a step is one */
    uint32_t steps_per_push;
    uint32_t invalid_streak; /* the worker's longest run of steps that were not finite */
    uint64_t base_version, samples;
    uint64_t steps_left; /* of the worker's own budget */
    double loss;         /* summed over the finite steps */

    /* Of the whole request, of which a shard sees a part. */
    uint64_t values, wanted; /* how many it sends, and how many its answer has */
    uint64_t bytes;          /* on a network */
};

static inline bool is_for_server(const struct request_header *head) {
    return head->kind <= REQUEST_PULL;
}

static inline bool is_for_queue(const struct request_header *head) {
    return head->kind == REQUEST_PUT || head->kind == REQUEST_TAKE;
}

/* What a worker has reported of one metric. */
struct reading {
    uint64_t metric, count;
    double sum, last;
};

/* It and its arrays stay as they are until it is answered. */
struct request {
    struct request_header head;
    sspfw_vector vector;
    const float *buffers;
    const uint64_t *wanted; /* the weights to answer with; NULL for all */
    uint64_t wanted_count;
    const void *cargo; /* of one that is not for a server */
};

struct answer_header {
    uint64_t version;
    double rate;        /* of that version */
    uint64_t allowance; /* the most steps that the worker may have taken in all */
    uint32_t kept;      /* 1 if no weights come, and the worker keeps its own */
    uint32_t outcome;   /* 1 if a push was accepted; how many records a take brings */
};

/* The asker supplies the memory. */
struct answer {
    struct answer_header head;
    struct parameters values;

    /* If the answer will be on its way before the server's weights next change, they need not be copied. */
    bool may_borrow;
    const float *weights; /* values.weights, or the server's own */
    void *records;
};

/* The workers whose answers are due. */
struct roll {
    uint32_t *workers;
    uint32_t count;
};

static inline void roll_add(struct roll *due, uint32_t worker) {
    due->workers[due->count++] = worker;
}

#endif
