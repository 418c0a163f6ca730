/* Checks of what a policy passes to the calls of sspfw_server. */
#pragma once

#include "core/engine/server/server.h"

/* Fails the policy unless it has a worker of that number. */
static inline bool server_has_worker(const struct server *server, uint32_t number) {
    if (number >= server->abi.workers)
        instance_fail(&server->policy, "it asked about worker %u, and there are %u", number,
                      server->abi.workers);
    return number < server->abi.workers;
}
