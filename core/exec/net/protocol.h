/* What the server's end and the process's end of a ZeroMQ connection agree on.
 *
 * A process connects with CURVE, in which each end proves that it has its key. It sends the hello, and the
 * server replies with a welcome. Messages follow, and an empty frame from either end is the last.
 *
 * Without encryption, that welcome names a second port, and has two random tokens. The process connects there
 * with one as its PLAIN password, which works once, and sends the hello again. The server's welcome there has
 * the other token, which shows that it is the same server. Messages follow on that connection. */
#pragma once

#include "core/base/error.h"
#include "core/exec/net/zeromq.h"

#define HELLO_FRAME "sspfw hello, version 1"

enum {
    TOKEN_BYTES = 33 /* 128 bits in hexadecimal, and a NUL */
};

struct welcome {
    uint16_t plain_port; /* 0 if messages follow on this connection */
    char password[TOKEN_BYTES], proof[TOKEN_BYTES];
};

/* Loads the module, and tunes malloc for its frames. NULL if this build has none. */
const struct zeromq *zeromq_load(struct error *error);

/* The seconds between heartbeats, for a timeout in seconds. */
double heartbeat_interval_for(double timeout);

/* A timeout for poll(), rounded up. */
int poll_milliseconds(double seconds);

/* Compares secrets in a time that does not depend on where they differ. */
bool secrets_equal(const void *a, const void *b, size_t size);
