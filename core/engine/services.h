/* The calls of sspfw_server, which a policy's server half makes. */
#ifndef CORE_ENGINE_SERVICES_H
#define CORE_ENGINE_SERVICES_H

#include "core/engine/server.h"

/* Fills in the calls of hub->face. */
void services_attach(server *hub);

/* Copies to a seat's answer those of the `count` weights that it asked for. */
void seat_send_weights(const seat *to, const float *weights, uint64_t count);

#endif
