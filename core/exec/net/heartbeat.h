/* Heartbeats. MPI never reports a rank that is stopped or cut off, so a thread on each rank tells the leader
 * that the process is alive, however long its steps take, and the leader's thread tells every rank.
 * Heartbeats also carry signals such as SIGTERM to the leader. */
#pragma once

#include <pthread.h>

#include "core/base/arena.h"
#include "core/exec/net/transport.h"
#include "core/os/sync.h"

enum {
    TAG_MESSAGE = 1,
    TAG_BULK,
    TAG_HEARTBEAT
};

/* The transport, with the lock that every call on it needs. */
struct communicator {
    struct lock lock;
    const struct transport *transport;
    int rank, size;
};

/* Zero-initialize it. */
struct heartbeat {
    struct condition wake;
    struct communicator *communicator;
    pthread_t thread;
    struct heartbeat_peer *peers;
    _Atomic double timeout, period;
    atomic_int silent_rank; /* on the leader: the rank that has been silent for too long, or 0 */
    atomic_bool stopping;
};

/* A rank other than the leader that finds the leader silent says so, and aborts the job. */
bool heartbeat_start(struct heartbeat *heartbeat, struct communicator *communicator, struct arena *arena,
                     struct error *error);
void heartbeat_stop(struct heartbeat *heartbeat);

/* Until this is called, a rank sends heartbeats often enough for any timeout, since another rank may already
 * have read the config. */
void heartbeat_set_timeout(struct heartbeat *heartbeat, double seconds);

/* Ends all ranks at once. */
_Noreturn void communicator_abort(struct communicator *communicator, int status);
