/* A client: a worker's side of one server. It has the worker's copy of the weights, runs the worker half of
 * the policy on the gradients that it is given, and makes the pushes. */
#pragma once

#include "core/engine/job/message.h"
#include "core/engine/worker/compression.h"
#include "core/model/optimizer.h"
#include "core/model/working_set.h"

/* Zero-initialize it. Must not move once created. */
struct client {
    sspfw_local abi; /* first, so that the policy's calls can cast it to the client */
    const struct server_spec *spec;
    struct request_header push_header; /* the counts and the loss of the push under way */
    bool begun;                        /* the push under way has its starting weights */
    bool last_finite;                  /* the latest step's gradient was finite */
    uint32_t invalid_streak;
    double rate;              /* the learning rate at the push's base version */
    struct parameters values; /* the worker's copy of the weights and the buffers */
    float *gradient, *total;  /* the latest step's gradient, and the policy's sum of this push's gradients */
    struct answer answer;     /* the server writes it, and without overlap writes straight into `values` */

    struct instance policy;
    struct arena arena;
    struct optimizer *optimizer;         /* under SSPFW_POLICY_LOCAL_OPTIMIZER; otherwise NULL */
    struct error *error;                 /* set only while the policy's `step` runs */
    struct parameters sent_copy;         /* with overlap, a copy of the open push */
    struct working_set working_set;      /* with sparse pushes: the weights that this push touches */
    struct working_set next_working_set; /* those of the next push, which the answer is to bring */
    uint64_t capacity;                   /* with sparse pushes: floats in each vector */
    struct compressor compressor;
    struct metric_report *reports, *sent_reports; /* of the policy's metrics: in this push, and in the last */
    float *unedited; /* the weights before a call to a user's policy, if some are frozen or have a factor */
    uint64_t unedited_capacity;
    bool host_stepped; /* the policy has called `optimize` or `descend` during that call */
};

bool client_create(struct client *client, const struct server_spec *spec, struct error *error);

/* Starts the policy's worker half. A client that never pushes gradients needs none. */
bool client_start_policy(struct client *client, uint32_t pusher, struct error *error);

/* Whether the policy wants another step in this push. `waiting` is whether the last push is still open. */
static inline bool client_wants_step(const struct client *client, bool waiting) {
    const sspfw_policy *callbacks = &client->spec->worker_policy->as.policy;
    const uint32_t steps = client->push_header.steps;
    return steps < client->abi.steps_per_push &&
           (steps == 0 || !callbacks->ready || !callbacks->ready(client->policy.self, &client->abi, waiting));
}

/* Starts the steps of a push from the newest answer. Its `base_version` is that answer's version. */
void client_begin(struct client *client);

/* Forgets the push under way. */
void client_discard_push(struct client *client);

/* Counts a step in this push. */
void client_count(struct client *client, bool finite, double loss, uint64_t rows);

/* As client_count; then clips client->gradient, and hands it to the policy's worker half. */
bool client_step(struct client *client, bool finite, double loss, uint64_t rows, struct error *error);

/* Ends the push, and writes it to `request`. Its vector is the worker's weights if `of_weights`, and
 * otherwise what the policy packs. */
void client_push(struct client *client, struct request *request, bool of_weights);

/* With sparse pushes: grows the vectors to hold `count` floats, keeping their contents. If `pushed` is one of
 * them, returns its new address. */
const float *client_reserve(struct client *client, uint64_t count, const float *pushed);

static inline bool client_ok(const struct client *client, struct error *error) {
    return instance_succeeded(&client->policy, SSPFW_OK, error);
}

void client_destroy(struct client *client);
