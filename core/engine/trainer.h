/* The built-in worker: batches of the dataset, their gradients, and pushes to one server. */
#ifndef CORE_ENGINE_TRAINER_H
#define CORE_ENGINE_TRAINER_H

#include "core/engine/client.h"
#include "core/engine/lane.h"
#include "core/engine/sampler.h"

/* Start it as {0}. Must not move once created. */
typedef struct {
    sampler order;
    client link;
} trainer;

/* `index` is its place in its role. */
bool trainer_create(trainer *made, const job *work, uint32_t index, failure *error);

/* In both, `steps` is how many it has taken, and `key` is its own for random numbers. */
bool trainer_step(trainer *self, lane *on, uint64_t key, uint64_t steps, double *loss, failure *error);
bool trainer_ask(trainer *self, request *asked, request_kind kind, lane *on, uint64_t key, uint64_t steps,
                 failure *error);

#endif
