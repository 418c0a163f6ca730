/* The workers of a policy that chooses who computes. They are called participants here, since the engine's
 * own workers are then slots: as many as may be active at once, each taking on one participant's work after
 * another. A free slot waits for its answer, which is its next assignment. A slot whose participant has been
 * abandoned stays taken until it pushes, and that push is dropped. */
#pragma once

#include "core/engine/server/server.h"

/* A participant has this record only once it has been started. */
struct participant {
    sspfw_peer peer;
    uint32_t number;
    uint32_t slot;      /* the slot that does its work, or NONE */
    uint32_t steps;     /* of its latest assignment */
    uint64_t next_step; /* the first step of its next assignment */
    float *own_vectors; /* this shard's slice of each; NULL until it has pushed */
    double compute_seconds, wait_seconds;
    struct push_statistics statistics;
};

/* Says who is online at the time of the present event. */
struct presence {
    bool (*is_online)(struct presence *presence, uint32_t number);
};

struct population {
    struct presence *presence;        /* NULL if everyone is always online */
    uint32_t *places;                 /* by number: 1 + the position in `participants`, or 0 */
    struct participant *participants; /* in the order of their first start. They never move */
    uint32_t count;
    uint32_t *free_slots, free_count; /* a stack */
    uint32_t *queued, queued_count;   /* busy participants that have no slot yet, in order of their start */
    uint32_t *listed;                 /* the list that sspfw_server.active returns */
    uint64_t draws;                   /* calls of `draw` that have found someone */
    uint64_t steps_under_way;         /* in the assignments of busy participants */
    uint64_t abandoned;     /* assignments so far that the policy abandoned, or that were lost offline */
    uint64_t invalid_steps; /* steps of all participants since the last finite gradient */
    bool starved;           /* in the latest `choose`, someone was not started for being offline */
};

/* Also gives server->abi the calls that differ under `choose`. */
bool population_create(struct server *server, struct error *error);

/* The participant of that number, or NULL if it has never been started. */
static inline struct participant *population_find(const struct population *population, uint32_t number) {
    return population->places[number] ? &population->participants[population->places[number] - 1] : NULL;
}

struct participant *population_add(struct population *population, uint32_t number);

/* Makes the slot's participant wait, and keeps the vectors of its own that its push has brought. */
bool population_take_push(struct server *server, struct server_worker *slot, struct error *error);

void population_free_slot(struct server *server, struct server_worker *slot);

/* Gives queued participants the free slots, and answers those slots. */
void population_fill_slots(struct server *server);

/* Adds a slot that has a participant to `ready`. */
void population_answer_slot(struct server *server, struct server_worker *slot);

/* Writes the assignment, and the participant's own vectors. */
void population_write_answer(struct server *server, const struct server_worker *slot, struct answer *answer);

/* `population` may be NULL. */
void population_destroy(struct population *population);
