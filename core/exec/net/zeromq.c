/* The module that calls libzmq. It uses none of the draft API, which Debian's build leaves out. */
#include "core/exec/net/zeromq.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

enum {
    Z85_KEY_BYTES = 41, /* a key as text, with its NUL */
    ENDPOINT_BYTES = 320,
    BACKLOG_CONNECTIONS = 1024,
    FIRST_RECONNECT_MS = 100,
    LONGEST_RECONNECT_MS = 1000,
    /* An interval of -1 would also stop reconnection, but it discards the frames that have yet to be read. */
    NEVER_RECONNECT_MS = INT_MAX / 4
};

struct held_frame {
    struct frame frame;
    zmq_msg_t message;
};

/* As elsewhere in the program, and in libzmq itself, a small allocation that fails ends the process. */
static void require_memory(bool allocated) {
    if (allocated)
        return;
    fputs("error: out of memory\n", stderr);
    _exit(EXIT_FAILURE);
}

static bool make_secret_key(uint8_t secret_key[KEY_BYTES]) {
    char public_text[Z85_KEY_BYTES], secret_text[Z85_KEY_BYTES];
    return zmq_curve_keypair(public_text, secret_text) == 0 && zmq_z85_decode(secret_key, secret_text);
}

static bool derive_public_key(uint8_t public_key[KEY_BYTES], const uint8_t secret_key[KEY_BYTES]) {
    char public_text[Z85_KEY_BYTES], secret_text[Z85_KEY_BYTES];
    return zmq_z85_encode(secret_text, secret_key, KEY_BYTES) &&
           zmq_curve_public(public_text, secret_text) == 0 && zmq_z85_decode(public_key, public_text);
}

static void stop(void *context) {
    while (context && zmq_ctx_term(context) != 0 && errno == EINTR)
        continue;
}

/* The monitor is stopped first, since ZeroMQ would block on an event that nobody can receive. */
static void close_socket(void *socket) {
    if (!socket)
        return;
    zmq_socket_monitor(socket, NULL, 0);
    zmq_close(socket);
}

/* Returns the socket if it is `ready`, and otherwise closes it. */
static void *keep_if(bool ready, void *socket) {
    const int problem = errno;
    if (!ready)
        close_socket(socket);
    errno = problem;
    return ready ? socket : NULL;
}

static bool set_option(void *socket, int option, int value) {
    return zmq_setsockopt(socket, option, &value, sizeof value) == 0;
}

static void *open_unlimited(void *context, int type) {
    void *socket = zmq_socket(context, type);
    return keep_if(socket && set_option(socket, ZMQ_LINGER, 0) && set_option(socket, ZMQ_SNDHWM, 0) &&
                       set_option(socket, ZMQ_RCVHWM, 0),
                   socket);
}

static int milliseconds(double seconds) {
    return seconds < INT_MAX / 2000 ? (int)(seconds * 1000) + 1 : INT_MAX / 2;
}

/* ZeroMQ starts to wait for a heartbeat only once it has sent one, which it cannot while TCP's buffer is
 * full. ZMQ_TCP_MAXRT covers that case. */
static bool set_times(void *socket, const struct socket_options *options) {
    const int timeout = milliseconds(options->timeout);
    return set_option(socket, ZMQ_HEARTBEAT_IVL, milliseconds(options->heartbeat_interval)) &&
           set_option(socket, ZMQ_HEARTBEAT_TIMEOUT, timeout) && set_option(socket, ZMQ_TCP_MAXRT, timeout) &&
           set_option(socket, ZMQ_HANDSHAKE_IVL, timeout) &&
           set_option(socket, ZMQ_CONNECT_TIMEOUT, timeout) &&
           set_option(socket, ZMQ_RECONNECT_IVL,
                      options->reconnects ? FIRST_RECONNECT_MS : NEVER_RECONNECT_MS) &&
           set_option(socket, ZMQ_RECONNECT_IVL_MAX, options->reconnects ? LONGEST_RECONNECT_MS : 0);
}

static bool set_security(void *socket, const struct socket_options *options) {
    static const char name[] = "sspfw";
    uint8_t public_key[KEY_BYTES];
    if (options->secret_key &&
        zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, options->secret_key, KEY_BYTES) != 0)
        return false;
    if (options->type == SOCKET_ROUTER)
        return set_option(socket, options->secret_key ? ZMQ_CURVE_SERVER : ZMQ_PLAIN_SERVER, 1) &&
               zmq_setsockopt(socket, ZMQ_ZAP_DOMAIN, name, strlen(name)) == 0;
    if (options->secret_key)
        return derive_public_key(public_key, options->secret_key) &&
               zmq_setsockopt(socket, ZMQ_CURVE_PUBLICKEY, public_key, KEY_BYTES) == 0 &&
               zmq_setsockopt(socket, ZMQ_CURVE_SERVERKEY, options->server_key, KEY_BYTES) == 0;
    return !options->password ||
           (zmq_setsockopt(socket, ZMQ_PLAIN_USERNAME, name, strlen(name)) == 0 &&
            zmq_setsockopt(socket, ZMQ_PLAIN_PASSWORD, options->password, strlen(options->password)) == 0);
}

static void *open_socket(void *context, const struct socket_options *options) {
    static const int types[] = {
        [SOCKET_ROUTER] = ZMQ_ROUTER, [SOCKET_DEALER] = ZMQ_DEALER, [SOCKET_STREAM] = ZMQ_STREAM};
    const int64_t largest = MAX_FRAME_BYTES + FRAME_OVERHEAD_BYTES;
    void *socket = open_unlimited(context, types[options->type]);
    return keep_if(socket && zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &largest, sizeof largest) == 0 &&
                       set_option(socket, ZMQ_IPV6, options->is_ipv6) &&
                       set_option(socket, ZMQ_BACKLOG, BACKLOG_CONNECTIONS) && set_times(socket, options) &&
                       set_security(socket, options),
                   socket);
}

static uint16_t bind_socket(void *socket, const char *host, uint16_t port) {
    char endpoint[ENDPOINT_BYTES];
    size_t size = sizeof endpoint;
    snprintf(endpoint, sizeof endpoint, "tcp://%s:%u", host, port);
    if (zmq_bind(socket, endpoint) != 0 || zmq_getsockopt(socket, ZMQ_LAST_ENDPOINT, endpoint, &size) != 0)
        return 0;
    return (uint16_t)strtoul(strrchr(endpoint, ':') + 1, NULL, 10);
}

static bool connect_socket(void *socket, const char *host, uint16_t port) {
    char endpoint[ENDPOINT_BYTES];
    snprintf(endpoint, sizeof endpoint, "tcp://%s:%u", host, port);
    return zmq_connect(socket, endpoint) == 0;
}

static void send_copy(void *socket, const void *bytes, size_t size, int flags) {
    while (zmq_send(socket, bytes, size, flags | ZMQ_DONTWAIT) < 0 && errno == EINTR)
        continue;
}

/* With no high-water mark, a send fails only if the connection is gone, which the monitor reports. */
static void send_frame(void *socket, const struct frame *route, const void *bytes, size_t size,
                       void (*release)(void *bytes, void *hint), void *hint) {
    if (route)
        send_copy(socket, route->bytes, route->size, ZMQ_SNDMORE);
    if (!release) {
        send_copy(socket, bytes, size, 0);
        return;
    }
    zmq_msg_t message;
    require_memory(zmq_msg_init_data(&message, (void *)bytes, size, release, hint) == 0);
    while (zmq_msg_send(&message, socket, ZMQ_DONTWAIT) < 0 && errno == EINTR)
        continue;
    zmq_msg_close(&message);
}

static void release_frame(struct frame *frame) {
    zmq_msg_close(&((struct held_frame *)frame)->message);
    free(frame);
}

static struct frame *receive(void *socket) {
    struct held_frame *held = malloc(sizeof *held);
    require_memory(held != NULL);
    zmq_msg_init(&held->message);
    while (zmq_msg_recv(&held->message, socket, ZMQ_DONTWAIT) < 0) {
        if (errno != EINTR) {
            release_frame(&held->frame);
            return NULL;
        }
    }
    held->frame = (struct frame){.bytes = zmq_msg_data(&held->message),
                                 .size = zmq_msg_size(&held->message),
                                 .has_more = zmq_msg_more(&held->message),
                                 .release = release_frame};
    return &held->frame;
}

static const char *origin(const struct frame *frame, int *descriptor) {
    const zmq_msg_t *message = &((const struct held_frame *)frame)->message;
    const char *user = zmq_msg_gets(message, "User-Id");
    *descriptor = zmq_msg_get(message, ZMQ_SRCFD);
    return user ? user : "";
}

static int get_option(void *socket, int option) {
    int value = 0;
    while (zmq_getsockopt(socket, option, &value, &(size_t){sizeof value}) != 0 && errno == EINTR)
        continue;
    return value;
}

static int socket_descriptor(void *socket) {
    return get_option(socket, ZMQ_FD);
}

static bool has_frame(void *socket) {
    return get_option(socket, ZMQ_EVENTS) & ZMQ_POLLIN;
}

/* Receives a multipart message, and keeps its first `capacity` frames. Returns how many it kept. */
static int receive_parts(void *socket, struct frame **parts, int capacity) {
    int count = 0;
    for (bool more = true; more;) {
        struct frame *frame = receive(socket);
        more = frame && frame->has_more;
        if (frame && count < capacity)
            parts[count++] = frame;
        else if (frame)
            release_frame(frame);
    }
    return count;
}

static void *open_monitor(void *context, void *socket) {
    static atomic_uint opened;
    const int events = ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH |
                       ZMQ_EVENT_DISCONNECTED;
    char endpoint[ENDPOINT_BYTES];
    snprintf(endpoint, sizeof endpoint, "inproc://monitor-%u", opened++);
    void *monitor = open_unlimited(context, ZMQ_PAIR);
    return keep_if(monitor && zmq_socket_monitor(socket, endpoint, events) == 0 &&
                       zmq_connect(monitor, endpoint) == 0,
                   monitor);
}

static enum socket_event next_event(void *monitor, int *descriptor) {
    struct frame *frame = NULL;
    uint16_t event = 0;
    if (receive_parts(monitor, &frame, 1) == 0)
        return SOCKET_NO_EVENT;
    memcpy(&event, frame->bytes, sizeof event);
    memcpy(descriptor, frame->bytes + sizeof event, sizeof *descriptor);
    release_frame(frame);
    return event == ZMQ_EVENT_ACCEPTED                ? SOCKET_ACCEPTED
           : event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED   ? SOCKET_HANDSHAKE_DONE
           : event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH ? SOCKET_REFUSED
                                                      : SOCKET_DISCONNECTED;
}

static void *open_authenticator(void *context) {
    void *socket = open_unlimited(context, ZMQ_REP);
    return keep_if(socket && zmq_bind(socket, "inproc://zeromq.zap.01") == 0, socket);
}

/* The requests and replies are those of ZAP, ZeroMQ's authentication protocol. libzmq makes the request, and
 * its last part is the public key or the password. */
static bool authenticate(void *authenticator, authenticate_function *function, void *context) {
    enum {
        ZAP_VERSION,
        REQUEST_ID,
        MECHANISM = 5,
        MAX_PARTS = 8
    };
    struct frame *parts[MAX_PARTS];
    const int count = receive_parts(authenticator, parts, MAX_PARTS);
    if (count > MECHANISM) {
        const struct frame *mechanism = parts[MECHANISM];
        const bool is_curve = mechanism->size == 5 && memcmp(mechanism->bytes, "CURVE", 5) == 0;
        const char *user = function(context, is_curve, parts[count - 1]);
        send_copy(authenticator, parts[ZAP_VERSION]->bytes, parts[ZAP_VERSION]->size, ZMQ_SNDMORE);
        send_copy(authenticator, parts[REQUEST_ID]->bytes, parts[REQUEST_ID]->size, ZMQ_SNDMORE);
        send_copy(authenticator, user ? "200" : "400", 3, ZMQ_SNDMORE);
        send_copy(authenticator, "", 0, ZMQ_SNDMORE); /* the status as text */
        send_copy(authenticator, user ? user : "", user ? strlen(user) : 0, ZMQ_SNDMORE);
        send_copy(authenticator, "", 0, 0); /* metadata */
    }
    for (int i = 0; i < count; i++)
        release_frame(parts[i]);
    return count > 0;
}

__attribute__((visibility("default")))
const struct zeromq sspfw_zeromq = {.make_secret_key = make_secret_key,
                                    .derive_public_key = derive_public_key,
                                    .start = zmq_ctx_new,
                                    .stop = stop,
                                    .close = close_socket,
                                    .open = open_socket,
                                    .bind = bind_socket,
                                    .connect = connect_socket,
                                    .send = send_frame,
                                    .receive = receive,
                                    .origin = origin,
                                    .descriptor = socket_descriptor,
                                    .has_frame = has_frame,
                                    .open_monitor = open_monitor,
                                    .next_event = next_event,
                                    .open_authenticator = open_authenticator,
                                    .authenticate = authenticate};
