/* An agent: an instance of a worker plugin. A step leaves a list of errands, which then become its worker's
 * requests, one at a time. agent.c has that; agent_setup.c and replica.c have what the plugin may call. */
#ifndef CORE_ENGINE_AGENT_H
#define CORE_ENGINE_AGENT_H

#include "core/engine/client.h"
#include "core/engine/lane.h"

struct agent;

/* In each of these four, the face is first, so that the plugin's calls find the whole from it. */
struct replica {
    sspfw_replica face;
    struct agent *owner;
    uint32_t uses;
    uint64_t max_rows;
    uint64_t rows;  /* that `backward` has seen since the last gradient was handed in */
    bool forwarded; /* `backward` may follow */
    bool pushed;    /* in this step */
    sspfw_pass pass;
    struct client link;
};

struct queue_end {
    sspfw_queue face;
    struct agent *owner;
    uint32_t index, uses;
    uint64_t record_size;
    bool asked; /* for records, in this step */
    unsigned char *records;
    uint64_t room; /* in records */
};

struct updater {
    sspfw_updater face;
    struct agent *owner;
    double rate;
    struct updater *next;
    struct optimizer rule;
};

struct meter {
    sspfw_metric face;
    struct agent *owner;
    const char *name;
    bool latest;
    struct reading seen; /* and not yet sent */
    struct meter *next;
};

/* Checkpoints store it as it is. */
struct errand {
    uint32_t kind, target;
    uint64_t values; /* as in the request; for a push, 1 if it is of weights */
    uint64_t wanted; /* likewise */
    uint64_t cargo;  /* where in the agent's that starts */
};

/* Start it as {0}. Must not move once opened. */
struct agent {
    sspfw_worker_setup setup; /* first, so that its calls find the agent from it */
    struct instance plugin;
    const struct job *work;
    struct replica **replicas; /* for each server; NULL if it is not opened */
    struct queue_end **ends;   /* for each queue, likewise */
    struct updater *updaters;
    struct meter *meters;
    uint64_t opened; /* a hash of the calls that opened those */

    /* During a step. */
    struct lane *on;
    uint64_t random; /* a stream, for the models */
    struct error *error;

    struct errand *errands;
    uint64_t errand_count, errand_capacity, errands_done;
    unsigned char *cargo;
    uint64_t cargo_size, cargo_capacity;
    uint32_t worked;     /* steps that no request has told of */
    uint32_t stride;     /* the most that there may be: those in its longest push */
    struct answer reply; /* to what is not for a server */
};

/* Runs the plugin's `create`, and no more. `index` is its place in its role. Destroy it whatever the result.
 */
bool agent_open(struct agent *made, const struct job *work, const struct role_spec *role, uint32_t index,
                struct error *error);

/* The same, in a job that is whole, and makes it ready to work. */
bool agent_create(struct agent *made, const struct job *work, const struct role_spec *role, uint32_t index,
                  struct error *error);

/* Gives it the errands of one that starts: to pull from its servers, and so to learn its allowance. */
void agent_join(struct agent *self);

/* `steps` is how many it has taken, and `key` is its own for random numbers. */
bool agent_step(struct agent *self, struct lane *on, uint64_t key, uint64_t steps, bool *leaves,
                struct error *error);

/* One that is `leaving` also tells of its last steps, and pushes the gradients that its policies still hold.
 */
bool agent_has_errand(const struct agent *self, bool leaving);

bool agent_ask(struct agent *self, struct request *asked, struct error *error);

/* Where the answer to that request goes. */
struct answer *agent_reply(struct agent *self, const struct request_header *head);

void agent_receive(struct agent *self, const struct request_header *head);

void agent_destroy(struct agent *self);

/* ---- For the plugin's calls ---- */

/* Whether `call` may go ahead: it is made in a step, and nothing has failed. If not, the plugin has. */
bool agent_allows(struct agent *self, const char *call);

/* Adds an errand, and returns room for `size` bytes of cargo. NULL, with the plugin failed, if there is none.
 */
void *agent_add_errand(struct agent *self, struct errand added, uint64_t size);

/* Makes a queue's end hold that many records. */
void queue_end_make_room(struct queue_end *end, uint64_t records);

/* Fills in the calls of a replica's face. */
void replica_attach(struct replica *copy);

#endif
