/* Two MPI ranks send floats there and back, and do nothing else: ping_pong FLOATS SECONDS. Prints JSON. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    TAG_MORE,
    TAG_LAST,
    WARM_UP_TRIPS = 10
};

static void round_trip(float *values, int count, int tag) {
    MPI_Send(values, count, MPI_FLOAT, 1, tag, MPI_COMM_WORLD);
    MPI_Recv(values + count, count, MPI_FLOAT, 1, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void ping(float *values, int count, double seconds) {
    for (int i = 0; i < WARM_UP_TRIPS; i++)
        round_trip(values, count, TAG_MORE);
    const double start = MPI_Wtime();
    long trips = 1;
    for (; MPI_Wtime() - start < seconds; trips++)
        round_trip(values, count, TAG_MORE);
    round_trip(values, count, TAG_LAST);
    printf("{\"steps_per_second\": %g}\n", (double)trips / (MPI_Wtime() - start));
}

static void pong(float *values, int count) {
    for (MPI_Status status = {.MPI_TAG = TAG_MORE}; status.MPI_TAG == TAG_MORE;) {
        MPI_Recv(values + count, count, MPI_FLOAT, 0, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        MPI_Send(values, count, MPI_FLOAT, 0, status.MPI_TAG, MPI_COMM_WORLD);
    }
}

int main(int argc, char **argv) {
    const int count = argc == 3 ? (int)strtol(argv[1], NULL, 10) : 0;
    float *values =
        count > 0 ? calloc((size_t)count, 2 * sizeof *values) : NULL; /* those out, and those in */
    if (!values) {
        fputs("usage: mpirun -n 2 ping_pong FLOATS SECONDS\n", stderr);
        return 2;
    }
    for (int i = 0; i < count; i++)
        values[i] = 1;
    int rank = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        ping(values, count, strtod(argv[2], NULL));
    else
        pong(values, count);
    MPI_Finalize();
    free(values);
    return 0;
}
