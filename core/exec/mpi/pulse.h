/* Heartbeats. MPI never reports a rank that is stopped or cut off, so a thread on each rank tells the leader
 * that the process is alive, however long its steps take, and the leader's tells all. The beats also carry
 * signals to the leader. */
#ifndef CORE_EXEC_MPI_PULSE_H
#define CORE_EXEC_MPI_PULSE_H

#include "core/base/arena.h"
#include "core/exec/mpi/transport.h"
#include "core/exec/sync.h"

#include <pthread.h>

enum {
    TAG_LETTER = 1,
    TAG_BULK,
    TAG_BEAT
};

/* The transport, with the lock that every call on it needs. */
struct mpi_world {
    struct lock guard;
    const struct transport *calls;
    int rank, size;
};

/* Start it as {0}. */
struct pulse {
    struct bell wake;
    struct mpi_world *mpi;
    pthread_t thread;
    struct contact *contacts;
    _Atomic double timeout, period;
    atomic_int silent; /* on the leader: the rank that has been silent for too long, or 0 */
    atomic_bool stopping;
};

/* A rank other than the leader that finds the leader silent says so, and aborts the job. */
bool pulse_start(struct pulse *beats, struct mpi_world *mpi, struct arena *arena, struct error *error);
void pulse_stop(struct pulse *beats);

/* Until this is called a rank beats often enough for any timeout, since another may already know it. */
void pulse_set_timeout(struct pulse *beats, double seconds);

/* Ends all ranks at once. */
_Noreturn void world_abort(struct mpi_world *mpi, int status);

#endif
