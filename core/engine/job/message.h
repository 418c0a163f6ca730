/* The requests that a worker sends to the servers and queues, and their answers. A request is open from when
 * it is made until it is answered, and a worker has at most one open. The answer to a push brings new
 * weights, so a built-in worker never pulls. */
#pragma once

#include <sspfw/policy.h>

#include "core/model/layout.h"

/* Checkpoints store the numbers. */
enum request_kind {
    /* These three are for the server `target`. */
    REQUEST_JOIN, /* for the weights to start from: a built-in worker's first request, also after a restart */
    REQUEST_PUSH,
    REQUEST_PULL,

    REQUEST_LEAVE,  /* a worker's last request, which gets no answer */
    REQUEST_PUT,    /* adds `value_count` records to the queue `target` */
    REQUEST_TAKE,   /* takes from `value_count` to `wanted_count` records from the queue `target` */
    REQUEST_REPORT, /* `value_count` metric reports. With none, it only counts steps */
    REQUEST_SAVE,   /* weights and buffers to write to the file of the server `target` */
    REQUEST_STOP,   /* ends the run */
    REQUEST_KINDS
};

/* The part of a request that has no pointers. */
struct request_header {
    uint8_t kind;
    uint8_t has_vector; /* 1 if a push has a vector; it has none if its steps were not finite */
    uint8_t converged;  /* the worker's batch loss fell below the tolerance, or its plugin chose to leave */
    uint8_t unused;
    uint32_t worker, target;      /* the sender, and the index of the server or queue */
    uint32_t worker_steps;        /* the worker's steps since its last request */
    uint32_t steps, finite_steps; /* the gradients in a push, and how many of them were finite */
    uint32_t steps_per_push;      /* the most steps that the worker takes between two requests */
    uint32_t invalid_streak;      /* the worker's longest run of steps that were not finite */
    uint64_t base_version;        /* the server's version of the weights from which the steps started */
    uint64_t samples;             /* rows in the steps' batches */
    uint64_t steps_left;          /* of the worker's own budget */
    double loss;                  /* summed over the finite steps */

    /* These describe the whole request, also where a shard sees only its slice. */
    uint64_t value_count, wanted_count; /* how many values the request sends, and how many it wants back */
    uint64_t bytes;                     /* the request's size when packed */
};

static inline bool is_for_server(const struct request_header *header) {
    return header->kind <= REQUEST_PULL;
}

static inline bool is_for_queue(const struct request_header *header) {
    return header->kind == REQUEST_PUT || header->kind == REQUEST_TAKE;
}

/* What a worker has reported of one metric. */
struct metric_report {
    uint64_t metric, count;
    double sum, last;
};

/* A request and its arrays must stay unchanged until it is answered. */
struct request {
    struct request_header header;
    sspfw_vector vector;            /* what a push carries: usually a gradient */
    const float *buffers;           /* the worker's values of the model's buffers */
    const uint64_t *wanted_indices; /* with sparse pushes: the weights to answer with; NULL for all */
    uint64_t wanted_count;
    const float *extras;                 /* with a vector: the worker's own vectors, then the push's extras */
    const struct metric_report *reports; /* of a push: one for each of the policy's metrics */
    const void *payload; /* the records, reports or weights of a request that is not for a server */
};

struct answer_header {
    uint64_t version;   /* of the server's weights */
    double rate;        /* the learning rate at `version` */
    uint64_t allowance; /* the worker may go on until it has taken this many steps in all */
    uint32_t unchanged; /* 1 if no weights come, and the worker keeps those it has */
    uint32_t outcome;   /* for a push, 1 if it was accepted; for a take, the number of records */
};

/* The work that a policy which chooses has given to a slot. Checkpoints store this struct as it is. */
struct assignment {
    uint32_t participant, steps;
    uint64_t first_step; /* the participant's position in its data */
};

/* The sender of the request supplies the answer's memory. */
struct answer {
    struct answer_header header;
    struct assignment assignment; /* under a policy that chooses. It is sent in one span with the header */
    float *extras;                /* where the answer's extras, and then the worker's own vectors, go */
    struct parameters values;     /* where the weights and the buffers are copied to */
    bool may_borrow;      /* it is sent before the server's weights next change, so they need no copy */
    const float *weights; /* the weights to send: values.weights or, if borrowed, the server's own */
    void *records;        /* where the records of a take are copied to */
};

enum notice_kind {
    NOTICE_TIMER,  /* the timer of the server `subject` has run out */
    NOTICE_WAKE,   /* a policy that chooses may be able to start someone */
    NOTICE_OFFLINE /* the busy participant `subject` has gone offline */
};

/* An event that comes from the executor, and not from a worker. */
struct notice {
    uint32_t kind, subject;
};

/* The workers whose requests are ready to be answered. */
struct ready_list {
    uint32_t *workers;
    uint32_t count;
};

static inline void ready_list_add(struct ready_list *ready, uint32_t worker) {
    ready->workers[ready->count++] = worker;
}
