/* For `executor.serialize`: passes one worker's messages as bytes, as a network would. */
#ifndef CORE_EXEC_COURIER_H
#define CORE_EXEC_COURIER_H

#include "core/engine/worker.h"

/* The server's side of one worker's messages. Start it as {0}. */
typedef struct {
    request asked;
    answer reply;
    void *request_bytes, *answer_bytes;
    uint64_t request_capacity, answer_capacity, weight_capacity, buffer_capacity;
} courier;

/* Copies the worker's open request to carrier->asked, and makes room in carrier->reply. */
bool courier_send(courier *carrier, arena *memory, const worker *sender, failure *error);

/* Copies carrier->reply to the worker, and spoils the server's copy of the request, which is no longer its to
 * read. */
bool courier_return(courier *carrier, arena *memory, worker *sender, failure *error);

#endif
