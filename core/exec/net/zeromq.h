/* All that sspfw needs of ZeroMQ. zeromq.c implements it in a module that is loaded on demand, so the program
 * itself runs where there is no libzmq. No call waits for the network. One thread at a time may use a socket.
 * A call that fails sets errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    KEY_BYTES = 32,
    MAX_FRAME_BYTES = 1 << 20, /* ZeroMQ closes a connection on which a larger frame is announced */
    FRAME_OVERHEAD_BYTES = 42  /* the most that ZeroMQ's framing and CURVE add to a frame */
};

/* A frame that has been received. */
struct frame {
    const char *bytes;
    size_t size;
    bool has_more;      /* it is a part of a multipart message, and not the last */
    struct frame *next; /* for its owner's use */
    void (*release)(struct frame *frame);
};

enum socket_type {
    SOCKET_ROUTER,
    SOCKET_DEALER,
    SOCKET_STREAM /* bare TCP: its frames are a route, then whatever bytes have come, and so on */
};

/* Queues have no high-water mark: a socket that stopped reading at one would miss heartbeats too. */
struct socket_options {
    enum socket_type type;
    double timeout;            /* seconds of silence that close a connection */
    double heartbeat_interval; /* in seconds */
    bool is_ipv6;
    bool reconnects;
    const uint8_t *secret_key; /* selects CURVE. Without it, a router uses PLAIN */
    const uint8_t *server_key; /* for a dealer with CURVE: the public key that the router must have */
    const char *password;      /* selects PLAIN for a dealer */
};

enum socket_event {
    SOCKET_NO_EVENT,
    SOCKET_ACCEPTED,
    SOCKET_HANDSHAKE_DONE,
    SOCKET_REFUSED,     /* by the authenticator */
    SOCKET_DISCONNECTED /* this is queued before the connection's descriptor is closed */
};

/* Whether to admit a connection, given its public key under CURVE or its password under PLAIN. Returns the
 * user ID that the connection's frames will bear, or NULL to refuse it. */
typedef const char *authenticate_function(void *context, bool is_curve, const struct frame *credential);

struct zeromq {
    bool (*make_secret_key)(uint8_t secret_key[KEY_BYTES]);
    bool (*derive_public_key)(uint8_t public_key[KEY_BYTES], const uint8_t secret_key[KEY_BYTES]);

    /* A context has one I/O thread. Close its sockets before stopping it. Both calls accept NULL. */
    void *(*start)(void);
    void (*stop)(void *context);
    void (*close)(void *socket);

    void *(*open)(void *context, const struct socket_options *options);
    /* Returns the port, or 0 if that fails. A `port` of 0 asks for a free one. `host` must be numeric. */
    uint16_t (*bind)(void *socket, const char *host, uint16_t port);
    bool (*connect)(void *socket, const char *host, uint16_t port);

    /* A router needs the `route` that came before a frame from that connection, and a dealer takes NULL. Once
     * the bytes are no longer needed, any thread calls `release`; if that is NULL, they are copied. */
    void (*send)(void *socket, const struct frame *route, const void *bytes, size_t size,
                 void (*release)(void *bytes, void *hint), void *hint);
    /* NULL if there is none. */
    struct frame *(*receive)(void *socket);
    /* The user ID of the connection on which a frame came, and the descriptor that it had then. */
    const char *(*origin)(const struct frame *frame, int *descriptor);

    /* The descriptor becomes readable only for news since the last call on the socket. So sleep on it only
     * straight after `receive` or `has_frame` has found nothing. */
    int (*descriptor)(void *socket);
    bool (*has_frame)(void *socket);

    /* A socket from which next_event reads what happens to the connections of `socket`. */
    void *(*open_monitor)(void *context, void *socket);
    enum socket_event (*next_event)(void *monitor, int *descriptor);

    /* A socket on which the context's routers ask whom to admit. Open it before they are bound. */
    void *(*open_authenticator)(void *context);
    /* Answers one request. False if there is none. */
    bool (*authenticate)(void *authenticator, authenticate_function *function, void *context);
};
