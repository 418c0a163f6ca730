/* A Python process that runs sspfw_serve.py, and the messages between it and the plugin. */
#pragma once

#include <jansson.h>
#include <sspfw/plugin.h>
#include <stdbool.h>
#include <sys/types.h>

enum command {
    COMMAND_START,      /* with the settings. The answer describes the module */
    COMMAND_ATTACH,     /* with a new slot's layout and its descriptor. Slots are numbered from 0 */
    COMMAND_INITIALIZE, /* writes the first weights */
    COMMAND_FORWARD,
    COMMAND_LOSS,
    COMMAND_BACKWARD,
    COMMAND_FORK /* with the socket on which the copy is to answer */
};

/* `size` bytes of JSON follow it. */
struct request {
    uint32_t command, slot, training, rows;
    uint64_t random, size;
};

/* Zero-initialize it. */
struct child {
    const char *python;
    pid_t pid; /* 0 if it is not running, or if another child forked it */
    int socket, lifeline;
    char ending[96]; /* how it ended, once it has */
};

/* Each of these fails the instance, and returns false, if the child cannot do it or has ended. */
bool child_start(struct child *child, const sspfw_host *host, const char *python);

/* Makes a copy of `original`, which must be idle. They share the memory that neither writes, and end
 * together. */
bool child_fork(struct child *child, const sspfw_host *host, struct child *original);

/* It frees `body`, which may be NULL. `descriptor` is passed to the child unless it is -1. */
bool child_send(struct child *child, const sspfw_host *host, struct request request, json_t *body,
                int descriptor);

/* Waits for the answer to a request. `loss` and `body` may be NULL. */
bool child_receive(struct child *child, const sspfw_host *host, double *loss, json_t **body);

/* Ends the child, and any process that it has started. */
void child_stop(struct child *child);
