/* A worker, as the dispatcher and its queues know it. */
#pragma once

#include "core/engine/job/message.h"
#include "core/engine/job/specs.h"

/* It fits in one cache line. */
struct dispatcher_worker {
    _Alignas(64) const struct request *request; /* the open request */
    struct answer *answer;                      /* where the answer to it goes */
    const struct role_spec *role;
    uint64_t steps;        /* that its requests have reported */
    uint64_t allowance;    /* the most steps that it may take in all, out of `train.steps` */
    uint64_t requests;     /* handled so far */
    uint64_t records_put;  /* while it waits to put: how many of its records are in the queue already */
    uint32_t next_waiting; /* while it waits at a queue: the worker behind it, or NONE */
    bool left;             /* also true until it has joined */
    bool waiting;          /* its request is handled, and not yet answered */
    bool joining;          /* it is expected to join */
    bool unserved : 1;     /* it has joined or is expected to, and has been granted no step since */
    bool converged : 1;    /* it left by its own choice: at `train.tolerance`, or by its plugin's `leave` */
};
