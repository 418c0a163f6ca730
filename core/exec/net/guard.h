/* A thread that looks after the listener's TCP connections, however long the listener's own thread is busy.
 * It decides whom ZeroMQ admits, and notes which connections have closed. It also does what ZeroMQ has no
 * call for: it closes a connection on request, or when too much has come on it that nobody has read. No
 * message passes through it. */
#pragma once

#include <pthread.h>

#include "core/base/arena.h"
#include "core/exec/net/protocol.h"
#include "core/os/sync.h"

enum port_kind {
    PORT_CURVE,
    PORT_PLAIN,
    PORT_KINDS
};

/* Names one TCP connection for good, though a later one may get its descriptor. */
struct link_id {
    uint64_t index, serial;
};

/* Zero-initialize it, and set the fields up to `timeout`. The sockets then belong to the thread. */
struct guard {
    struct lock lock; /* for `links` and `serial` */
    const struct zeromq *zeromq;
    void *authenticator, *monitors[PORT_KINDS];
    uint8_t process_public_key[KEY_BYTES];
    uint64_t max_unread_bytes; /* of one connection */
    double timeout;

    int wake;                  /* an eventfd, which is written when a claimed connection closes */
    _Atomic uint64_t closures; /* how often that has happened */
    int spare;                 /* a descriptor that is kept free for closing connections */
    int descriptor_limit;      /* a connection with this descriptor or a higher one is closed */
    struct link *links;        /* by descriptor and kind of port */
    uint64_t link_capacity;
    uint64_t serial; /* of the last connection that was accepted */
    char user_id[24 + TOKEN_BYTES];
    struct arena arena;
    pthread_t thread;
    bool started;
    atomic_bool stopping;
};

bool guard_start(struct guard *guard, struct error *error);

/* Does nothing unless it has started. It leaves the sockets open. */
void guard_stop(struct guard *guard);

/* Identifies the connection on which `hello` came, and fills in the proof of a welcome to the plain port.
 * False if that connection has closed, or has been claimed before. */
bool guard_claim(struct guard *guard, enum port_kind port, const struct frame *hello, struct link_id *id,
                 struct welcome *welcome);

/* Lets one connection in at the plain port with the welcome's password, for as long as `id` stays open. */
void guard_expect(struct guard *guard, struct link_id id, const struct welcome *welcome);

/* Notes that so many of the bytes that came on a connection have been read. */
void guard_count_read(struct guard *guard, struct link_id id, uint64_t bytes);

void guard_close_after(struct guard *guard, struct link_id id, double seconds);

/* Why a connection has closed, or NULL if it is open. Once it has, ZeroMQ has queued all that came on it. */
const char *guard_closure(struct guard *guard, struct link_id id);

bool guard_has_open_claims(struct guard *guard);
