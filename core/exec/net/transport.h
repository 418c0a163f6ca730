/* All that sspfw needs of MPI. mpi.c implements it in a module that is loaded on demand, so the program
 * itself runs where there is no MPI. Calls must not overlap. Only `start` and `stop` block. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    ANY_RANK = -1
};

/* A send, receive or barrier that is under way. */
struct transfer {
    uint64_t handle[2];
    bool receiving;   /* it is a receive that has yet to be done */
    int source, size; /* of a receive, once it is done */
};

struct transport {
    /* Returns what is wrong, or NULL. */
    const char *(*start)(int *rank, int *size);
    void (*send)(struct transfer *transfer, const void *bytes, int size, int rank, int tag);
    void (*receive)(struct transfer *transfer, void *bytes, int size, int rank, int tag);
    void (*barrier)(struct transfer *transfer);
    bool (*done)(struct transfer *transfer);
    void (*abandon)(struct transfer *transfer);
    /* All ranks must call it. It first receives and drops every message that is still on its way. */
    void (*stop)(void);
    void (*abort)(int status);
};
