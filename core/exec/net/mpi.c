/* The transport on MPI. Only standard calls of MPI 3. Any error in one ends the job, as is MPI's default. */
#include <mpi.h>
#include <stddef.h>
#include <stdlib.h>

#include "core/exec/net/transport.h"

_Static_assert(sizeof(MPI_Request) <= sizeof((struct transfer *)0)->handle,
               "a request must fit in a transfer");

/* Counts of messages. MPI_Finalize requires that each has been received, and MPICH aborts otherwise. */
static uint64_t *sent_to; /* by rank */
static uint64_t received;

static MPI_Request *request_of(struct transfer *transfer) {
    return (MPI_Request *)(void *)transfer->handle;
}

static const char *start(int *rank, int *size) {
    int level = 0;
    if (MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level) != MPI_SUCCESS)
        return "MPI failed to start";
    MPI_Comm_rank(MPI_COMM_WORLD, rank);
    MPI_Comm_size(MPI_COMM_WORLD, size);
    sent_to = calloc((size_t)*size, sizeof *sent_to);
    if (!sent_to)
        return "out of memory";
    return level < MPI_THREAD_SERIALIZED ? "this MPI cannot be called from more than one thread" : NULL;
}

static void start_send(struct transfer *transfer, const void *bytes, int size, int rank, int tag) {
    transfer->receiving = false;
    sent_to[rank]++;
    MPI_Isend(bytes, size, MPI_BYTE, rank, tag, MPI_COMM_WORLD, request_of(transfer));
}

static void start_receive(struct transfer *transfer, void *bytes, int size, int rank, int tag) {
    transfer->receiving = true;
    MPI_Irecv(bytes, size, MPI_BYTE, rank == ANY_RANK ? MPI_ANY_SOURCE : rank, tag, MPI_COMM_WORLD,
              request_of(transfer));
}

static void start_barrier(struct transfer *transfer) {
    transfer->receiving = false;
    MPI_Ibarrier(MPI_COMM_WORLD, request_of(transfer));
}

static bool done(struct transfer *transfer) {
    int finished = 0;
    MPI_Status status = {0};
    MPI_Test(request_of(transfer), &finished, &status);
    if (finished && transfer->receiving) {
        transfer->receiving = false;
        received++;
        transfer->source = status.MPI_SOURCE;
        MPI_Get_count(&status, MPI_BYTE, &transfer->size);
    }
    return finished;
}

static void abandon(struct transfer *transfer) {
    if (!transfer->receiving) {
        MPI_Request_free(request_of(transfer));
        return;
    }
    int cancelled = 0;
    MPI_Status status;
    MPI_Cancel(request_of(transfer));
    MPI_Wait(request_of(transfer), &status);
    MPI_Test_cancelled(&status, &cancelled);
    received += !cancelled;
}

static void stop(void) {
    uint64_t sent_here = 0;
    MPI_Reduce_scatter_block(sent_to, &sent_here, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    for (; received < sent_here; received++) {
        int size = 0;
        MPI_Status status;
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        MPI_Get_count(&status, MPI_BYTE, &size);
        void *bytes = malloc((size_t)size + 1);
        MPI_Recv(bytes, size, MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG, MPI_COMM_WORLD, &status);
        free(bytes);
    }
    free(sent_to);
    MPI_Finalize();
}

static void abort_job(int status) {
    MPI_Abort(MPI_COMM_WORLD, status);
}

__attribute__((visibility("default"))) const struct transport sspfw_transport = {
    start, start_send, start_receive, start_barrier, done, abandon, stop, abort_job};
