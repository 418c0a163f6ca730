/* A process's end of a ZeroMQ connection. Any thread may call these, one at a time. Heartbeats go on however
 * long the process is busy elsewhere. A connection that is lost stays lost: close it, and open another, which
 * the server sees as a new peer. */
#pragma once

#include "core/exec/net/frames.h"

struct connection_options {
    const char *join_file;
    double give_up_after;       /* seconds to wait for the join file and for the server */
    double timeout;             /* seconds of silence after which the connection is lost */
    uint64_t max_message_bytes; /* the most that the spans of the server's message may add up to */
};

struct connection;

/* Returns once the server has admitted this process. It reads the join file again while it waits, and a
 * server that is there but busy does not count against `give_up_after`. The server decides on encryption.
 * NULL if it fails or, with no error, if interrupt_signal() has a signal. The status is STATUS_BAD_INPUT if
 * waiting would not help, as with a wrong key. */
struct connection *connection_open(const struct connection_options *options, struct error *error);

/* Never waits. It does nothing if the connection is lost. */
void connection_send(struct connection *connection, const struct outgoing_message *message);

/* Takes the next message if there is one, which the caller then frees. */
bool connection_poll(struct connection *connection, struct received_message *message);

/* As connection_poll, but waits up to `seconds`, or until the connection is lost or a signal handler runs. */
bool connection_wait(struct connection *connection, double seconds, struct received_message *message);

/* Why the connection is lost, or NULL. connection_poll finds that out, once it has given every message that
 * came before. */
const char *connection_loss(const struct connection *connection);

/* A descriptor to sleep on with poll(), while other threads use the connection. It is readable whenever
 * connection_poll has a message or a loss to report, and at times for nothing until that is next called.
 * Never read it. */
int connection_descriptor(const struct connection *connection);

/* Waits up to `seconds` for the server to receive what was sent. It accepts NULL. */
void connection_close(struct connection *connection, double seconds);
