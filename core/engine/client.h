/* A client: one worker's dealings with one server. It has the worker's copy of the weights, runs the worker
 * half of the policy on the gradients that it is given, and makes the pushes. */
#ifndef CORE_ENGINE_CLIENT_H
#define CORE_ENGINE_CLIENT_H

#include "core/engine/compression.h"
#include "core/engine/footprint.h"
#include "core/engine/message.h"
#include "core/engine/optimizer.h"

/* Start it as {0}. Must not move once created. */
struct client {
    sspfw_local face; /* first, so that a policy's calls find the client from it */
    const struct server_spec *spec;
    struct request_header gathered; /* of the push that it is working on */
    bool begun;                     /* this push has its starting weights */
    bool last_finite;               /* of its steps */
    uint32_t invalid_streak;
    double rate; /* of the base version */
    struct parameters own;
    float *gradient, *total;
    struct answer reply; /* the server's, while a request to it is open */

    struct instance policy;
    struct arena arena;
    struct optimizer *rule;         /* its own, under some policies */
    struct error *error;            /* of the call that the policy is running in */
    struct parameters sent;         /* with overlap, a copy of the open push */
    struct footprint covered, next; /* with sparse pushes: of this push, and of the one after */
    uint64_t capacity;              /* with sparse pushes: floats in each vector */
    struct compressor squeeze;
};

bool client_create(struct client *made, const struct server_spec *spec, struct error *error);

/* For one that will push gradients: starts the policy's worker half. */
bool client_enrol(struct client *self, uint32_t place, struct error *error);

/* Whether the policy would have another step in this push. */
static inline bool client_has_room(const struct client *self, bool waiting) {
    const sspfw_policy *calls = &self->spec->worker_policy->as.policy;
    const uint32_t steps = self->gathered.steps;
    return steps < self->face.steps_per_push &&
           (steps == 0 || !calls->ready || !calls->ready(self->policy.self, &self->face, waiting));
}

/* Starts a push from the newest answer. */
void client_begin(struct client *self);

/* Counts a step in this push. */
void client_count(struct client *self, bool finite, double loss, uint64_t rows);

/* The same, and hands self->gradient to the policy. */
bool client_step(struct client *self, bool finite, double loss, uint64_t rows, struct error *error);

/* Ends the push, and writes it to `asked`: the worker's weights if `of_weights`, and else what the policy
 * packs. */
void client_push(struct client *self, struct request *asked, bool of_weights);

/* With sparse pushes: makes the vectors hold `count` floats. Returns where `pushed`, if it is one of them,
 * now is. */
const float *client_make_room(struct client *self, uint64_t count, const float *pushed);

static inline bool client_sound(const struct client *self, struct error *error) {
    return instance_succeeded(&self->policy, SSPFW_OK, error);
}

void client_destroy(struct client *self);

#endif
