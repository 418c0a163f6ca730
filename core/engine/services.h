/* The calls of sspfw_server, which a policy's server half makes. */
#ifndef CORE_ENGINE_SERVICES_H
#define CORE_ENGINE_SERVICES_H

#include "core/engine/server.h"

/* Fills in the calls of hub->face. */
void services_attach(struct server *hub);

/* Copies to an answer those of the `count` weights that were asked for. */
void send_weights(const struct request *asked, const struct answer *reply, const float *weights,
                  uint64_t count);

#endif
