/* The calls of sspfw_server, which a policy's server half makes. */
#pragma once

#include "core/engine/server/server.h"

/* Fills in the function pointers of server->abi. */
void services_attach(struct server *server);

/* Copies into the answer the weights that the request wants, of the `count` in `weights`. */
void copy_weights_to_answer(const struct request *request, const struct answer *answer, const float *weights,
                            uint64_t count);
