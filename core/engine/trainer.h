/* The built-in worker: batches of the dataset, their gradients, and pushes to one server. */
#ifndef CORE_ENGINE_TRAINER_H
#define CORE_ENGINE_TRAINER_H

#include "core/engine/client.h"
#include "core/engine/lane.h"
#include "core/engine/sampler.h"

/* Start it as {0}. Must not move once created. */
struct trainer {
    struct sampler order;
    struct client link;
};

/* `index` is its place in its role. */
bool trainer_create(struct trainer *made, const struct job *work, uint32_t index, struct error *error);

/* In both, `steps` is how many it has taken, and `key` is its own for random numbers. */
bool trainer_step(struct trainer *self, struct lane *on, uint64_t key, uint64_t steps, double *loss,
                  struct error *error);
bool trainer_ask(struct trainer *self, struct request *asked, enum request_kind kind, struct lane *on,
                 uint64_t key, uint64_t steps, struct error *error);

#endif
