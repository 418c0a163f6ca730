/* A worker: a state machine that says what it would do next, and does it when an executor lets it. What a
 * step is, and what follows from one, is up to its trainer or, if its role has a plugin, its agent. */
#ifndef CORE_ENGINE_WORKER_H
#define CORE_ENGINE_WORKER_H

#include "core/engine/agent.h"
#include "core/engine/trainer.h"

enum action {
    ACTION_STEP,
    ACTION_ASK,
    ACTION_LEAVE,
    ACTION_WAIT
};

/* Start it as {0}. Must not move once created. */
struct worker {
    _Alignas(64) const struct job *work;
    struct agent *custom; /* NULL if it is built in */
    uint32_t index;
    bool overlap; /* it computes while it waits */
    bool waiting; /* for an answer */
    bool left;
    bool gone;      /* it is known to have been seen leaving, so a checkpoint needs little of it */
    bool joining;   /* it must call worker_join before all else */
    bool unsent;    /* its request is made, and has yet to be seen */
    bool converged; /* it has reached the tolerance, or its plugin has chosen to leave */
    uint64_t steps, budget, allowance, requests;
    uint64_t key;

    /* The open request, and where its answer goes. While it is open they are not the worker's. */
    struct answer *reply;
    struct request asked;

    struct trainer built_in;
};

bool worker_create(struct worker *made, const struct job *work, uint32_t index, struct error *error);

/* With `stopping` it takes no more steps, but still sends what those so far have given. */
enum action worker_next(const struct worker *self, bool stopping);

bool worker_step(struct worker *self, struct lane *on, struct error *error);

/* Both make self->asked, for the executor to hand over with self->reply. */
bool worker_join(struct worker *self, struct lane *on, struct error *error);
bool worker_ask(struct worker *self, enum action next, struct lane *on, struct error *error);

/* self->reply has been written. */
void worker_receive(struct worker *self);

void worker_destroy(struct worker *self);

#endif
