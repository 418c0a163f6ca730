/* `sspfw work` with one fault, for test_serve_faults.py: faulty_process CONFIG JOIN-FILE FAULT
 * The linker routes its calls of connection.h through this file. It ends once it has lost the server. */
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "core/base/log.h"
#include "core/exec/net/connection.h"
#include "core/exec/serve/serve.h"
#include "core/os/clock.h"

enum {
    RECEIVE_BUFFER_BYTES = 128 << 10,
    FAULTY_REQUEST = 5,        /* the requests before it are sound */
    OVERSIZED_BYTES = 32 << 20 /* for a small model */
};

static const char *fault;
static atomic_bool is_deaf;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker fixes these names */
__typeof__(connection_open) __real_connection_open, __wrap_connection_open;
__typeof__(connection_send) __real_connection_send, __wrap_connection_send;

static bool fault_is(const char *name) {
    return strcmp(fault, name) == 0;
}

/* This process outwaits the server, and so never ends a connection itself. */
struct connection *__wrap_connection_open(const struct connection_options *options, struct error *error) {
    static bool has_connected;
    struct connection_options patient = *options;
    patient.timeout = 300;
    if (has_connected)
        return NULL;
    has_connected = true;
    return __real_connection_open(&patient, error);
}

/* libzmq reads with this call, so a deaf process still sends its heartbeats. TCP's buffer is kept small,
 * since the server cannot tell such a process from a slow one until that is full. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): those of the C library are reserved */
__attribute__((visibility("default"))) ssize_t recv(int socket, void *into, size_t size, int flags) {
    setsockopt(socket, SOL_SOCKET, SO_RCVBUF, &(int){RECEIVE_BUFFER_BYTES}, sizeof(int));
    if (!is_deaf)
        return recvfrom(socket, into, size, flags, NULL, NULL);
    clock_sleep(0.01);
    errno = EAGAIN;
    return -1;
}

static void alter_request(struct connection *connection, struct outgoing_message *message, struct span *spans,
                          struct arena *scratch) {
    struct span *values = &spans[message->count - 1];
    struct request_frame *frame =
        memcpy(arena_alloc(scratch, spans[1].size, 1), spans[1].bytes, spans[1].size);
    spans[1].bytes = frame;
    if (fault_is("short_request"))
        values->size -= sizeof(float);
    if (fault_is("future_version"))
        frame->header.base_version += 1000;
    if (fault_is("foreign_worker"))
        message->number = frame->header.worker = UINT32_MAX;
    if (fault_is("oversized_request"))
        *values = (struct span){arena_alloc(scratch, OVERSIZED_BYTES, 1), OVERSIZED_BYTES};
    if (fault_is("unasked_state"))
        message->kind = MESSAGE_STATE;
    if (fault_is("second_hello"))
        message->kind = MESSAGE_HELLO;
    if (fault_is("repeated_request"))
        __real_connection_send(connection, message);
    is_deaf = fault_is("stops_reading");
}

void __wrap_connection_send(struct connection *connection, const struct outgoing_message *original) {
    static int requests;
    struct arena scratch = {0};
    struct span spans[MAX_SPANS] = {0};
    struct outgoing_message message = {original->kind, original->number, spans, original->count,
                                       SPANS_COPIED};
    for (uint64_t i = 0; i < original->count; i++)
        spans[i] = original->spans[i];
    if (message.kind == MESSAGE_REQUEST && ++requests == FAULTY_REQUEST)
        alter_request(connection, &message, spans, &scratch);
    if ((message.kind == MESSAGE_HELLO && fault_is("short_hello")) ||
        (message.kind == MESSAGE_STATE && fault_is("short_state")))
        spans[0].size--;
    __real_connection_send(connection, &message);
    arena_free(&scratch);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

int main(int argc, char **argv) {
    if (argc != 4)
        return STATUS_BAD_INPUT;
    fault = argv[3];
    const struct work_options options = {.join_file = argv[2], .threads = 1, .give_up_after = 60};
    struct error error = {0};
    work_for_server(&(struct session_request){.config_path = argv[1]}, &options, &error);
    return error.status == STATUS_DONE ? STATUS_DONE : log_error(&error);
}
