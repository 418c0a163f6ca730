/* A process's side of the serve executor, once the server has accepted its job. */
#pragma once

#include "core/exec/net/connection.h"
#include "core/exec/pool.h"

/* Zero-initialize it. Must not move once created. */
struct host {
    struct pool pool; /* first, so that the pool's callbacks can cast it to the host */
    struct connection *connection;
    int descriptors[2];            /* the connection's, and an eventfd: see pool.descriptors */
    struct packed_request *packed; /* each worker's open request, as it is sent */
    bool paused;                   /* the pool is halted, from MESSAGE_SAVE to MESSAGE_RELEASE */

    /* A message that waits for the threads to halt. No later one is read before it. */
    struct received_message deferred;
    bool has_deferred;
};

bool host_create(struct host *host, struct run *run, struct thread_context *contexts, struct error *error);

/* Hosts workers until the connection is lost, run->error is set, or MESSAGE_END is in `deferred`. */
void host_execute(struct host *host, struct connection *connection);

/* Forgets all workers. Close the connection first, since it may still be sending from their memory. */
void host_clear(struct host *host);

/* It accepts a host that was never created. */
void host_destroy(struct host *host);
