/* The built-in training loop: batches of the dataset, their gradients, and pushes to the main server. */
#pragma once

#include "core/engine/worker/worker.h"

bool trainer_create(struct worker *worker, struct error *error);

/* Takes step number `step`: reads its batch, computes the gradient, and hands that to the client. */
bool trainer_step(struct worker *worker, struct thread_context *context, uint64_t step, struct error *error);

/* Fills in worker->request. `kind` is REQUEST_JOIN or REQUEST_PUSH. */
bool trainer_make_request(struct worker *worker, enum request_kind kind, struct thread_context *context,
                          struct error *error);
