/* A worker: a state machine that says what it would do next, and does it when an executor lets it. */
#ifndef CORE_ENGINE_WORKER_H
#define CORE_ENGINE_WORKER_H

#include "core/engine/compression.h"
#include "core/engine/lane.h"
#include "core/engine/message.h"
#include "core/engine/optimizer.h"
#include "core/engine/sampler.h"

typedef enum {
    ACTION_STEP,
    ACTION_PUSH,
    ACTION_LEAVE,
    ACTION_WAIT
} action;

/* Start it as {0}. Must not move once created. */
typedef struct {
    _Alignas(64) sspfw_local face; /* first, so that a policy's calls find the worker from it */
    const job *work;
    request_header gathered; /* of the push that it is working on */
    bool waiting;            /* for an answer */
    bool left;
    bool gone;        /* the server is known to have seen it leave, so a checkpoint needs little of it */
    bool joining;     /* it must make a REQUEST_JOIN before all else */
    bool unsent;      /* its request is made, and the server has yet to see it */
    bool begun;       /* this push has its starting weights */
    bool last_finite; /* of its steps */
    uint32_t invalid_streak;
    uint64_t steps, budget, allowance, requests;
    uint64_t key;
    double rate; /* of the base version */
    sampler order;
    parameters own;
    float *gradient, *total;

    /* The open request, and where its answer goes. While it is open they are the server's. */
    request asked;
    answer reply;

    instance policy;
    arena memory;
    optimizer *rule;         /* its own, under some policies */
    failure *error;          /* of the call that the policy is running in */
    parameters sent;         /* with overlap, a copy of the open push */
    footprint covered, next; /* with sparse pushes: of this push, and of the one after */
    uint64_t capacity;       /* with sparse pushes: floats in each vector */
    compressor squeeze;
} worker;

bool worker_create(worker *made, const job *work, uint32_t index, failure *error);

/* With `stopping` it takes no more steps, but still pushes those that it has. */
action worker_next(const worker *self, bool stopping);

bool worker_step(worker *self, lane *on, failure *error);

/* Makes self->asked, for the executor to hand to the server with self->reply. */
bool worker_ask(worker *self, request_kind kind, lane *on, failure *error);

/* With sparse pushes: makes the vectors hold `count` floats. Returns where `pushed`, if it is one of them,
 * now is. */
const float *worker_make_room(worker *self, uint64_t count, const float *pushed);

/* The server has written self->reply. */
void worker_receive(worker *self);

void worker_destroy(worker *self);

#endif
