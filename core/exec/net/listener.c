/* The listener reads all frames that ZeroMQ has into a queue of events, and hands those out one by one. */
#include "core/exec/net/listener.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <unistd.h>

#include "core/exec/net/guard.h"
#include "core/os/clock.h"

struct peer {
    struct peer *next;
    uint64_t number;
    struct link_id link;
    struct frame route; /* ZeroMQ's routing ID, whose bytes are in `route_bytes` */
    char route_bytes[UINT8_MAX];
    struct send_backlog *backlog;
    struct received_message arriving;
    const char *closure; /* why its connection closed, or NULL */
    bool has_ended;      /* its PEER_GONE is in the queue */
    bool is_dropped;     /* its messages in the queue are not to be delivered */
};

struct queued_event {
    struct queued_event *next;
    struct peer *peer;
    struct peer_event event;
};

struct listener {
    struct guard guard;
    const struct zeromq *zeromq;
    struct listener_options options;
    struct address address;
    void *context, *routers[PORT_KINDS];
    enum port_kind message_port; /* where the peers are. It is also the last port that is open */
    uint16_t plain_port;
    struct peer *peers; /* all whose PEER_GONE has yet to be delivered */
    uint64_t admitted, closures_seen;
    struct queued_event *first_event, *last_event;
};

static void *allocate_zeroed(size_t alignment, size_t size) {
    void *memory = aligned_alloc(alignment, size);
    if (!memory)
        memory_exhausted();
    return memset(memory, 0, size);
}

#define NEW(type) ((type *)allocate_zeroed(_Alignof(type), sizeof(type)))

static bool parse_option(struct address *address, const char *text, struct error *error) {
    return address_parse(address, text) ||
           refuse(error, "`%s` is not an address; give HOST:PORT, as in 0.0.0.0:5555, [::1]:5555 or head:0",
                  text);
}

/* Finds the keys and the address to listen on, and the port for messages without encryption. */
static bool choose_keys(struct listener *listener, struct run_folder *folder, struct key_file *keys,
                        struct error *error) {
    const struct listener_options *options = &listener->options;
    *keys = (struct key_file){.address = {.host = "127.0.0.1"}};
    if (options->resume && folder_has(folder, SERVER_KEY_FILE)) {
        if (!key_file_read(keys, KEYS_TO_SERVE, folder_file(folder, SERVER_KEY_FILE), error))
            return false;
    } else if (!listener->zeromq->make_secret_key(keys->server_key) ||
               !listener->zeromq->make_secret_key(keys->process_key)) {
        return refuse(error,
                      "this libzmq was built without CURVE; install one that has it, such as Debian's");
    }
    struct address wanted = {0};
    if (!options->listen)
        return true;
    if (!parse_option(&wanted, options->listen, error))
        return false;
    if (!options->encrypt && wanted.port == UINT16_MAX)
        return refuse(error, "`encrypt: false` needs the port after %s too; give a lower one",
                      options->listen);
    listener->plain_port = (uint16_t)(wanted.port ? wanted.port + 1 : 0);
    wanted.port = wanted.port ? wanted.port : keys->address.port;
    keys->address = wanted;
    return true;
}

static bool open_sockets(struct listener *listener, const struct key_file *keys, struct error *error) {
    const struct zeromq *zeromq = listener->zeromq;
    struct guard *guard = &listener->guard;
    listener->context = zeromq->start();
    guard->authenticator = listener->context ? zeromq->open_authenticator(listener->context) : NULL;
    bool ok = guard->authenticator && zeromq->derive_public_key(guard->process_public_key, keys->process_key);
    for (enum port_kind port = 0; ok && port <= listener->message_port; port++) {
        const struct socket_options options = {.type = SOCKET_ROUTER,
                                               .timeout = listener->options.timeout,
                                               .heartbeat_interval =
                                                   heartbeat_interval_for(listener->options.timeout),
                                               .is_ipv6 = address_is_ipv6(&keys->address),
                                               .secret_key = port == PORT_CURVE ? keys->server_key : NULL};
        void *router = listener->routers[port] = zeromq->open(listener->context, &options);
        guard->monitors[port] = router ? zeromq->open_monitor(listener->context, router) : NULL;
        ok = guard->monitors[port] != NULL;
    }
    if (!ok)
        return fail(error, "cannot start ZeroMQ: %s", strerror(errno));
    /* Each frame of a large message has its overhead, which a thousandth covers. */
    const uint64_t largest = listener->options.max_message_bytes;
    guard->max_unread_bytes =
        listener->options.max_backlog_bytes + largest + largest / 1000 + MAX_FRAME_BYTES;
    guard->timeout = listener->options.timeout;
    guard->zeromq = zeromq;
    return guard_start(guard, error);
}

/* Replaces a `port` of 0 by the free one that it got. */
static bool bind_port(struct listener *listener, enum port_kind kind, const struct address *address,
                      uint16_t *port, struct error *error) {
    struct address numeric = *address;
    const char *fault = address_resolve(&numeric);
    const uint16_t bound = fault ? 0 : listener->zeromq->bind(listener->routers[kind], numeric.host, *port);
    if (!bound)
        return refuse(
            error, "cannot listen on %s:%u%s: %s; give --listen an address of this machine, with a free port",
            address->host, *port, kind == PORT_PLAIN ? ", the second port of `encrypt: false`" : "",
            fault ? fault : strerror(errno));
    *port = bound;
    return true;
}

static bool write_key_files(struct listener *listener, struct run_folder *folder, const struct key_file *keys,
                            struct error *error) {
    struct key_file join = *keys;
    char *host = join.address.host;
    if (listener->options.advertise) {
        if (!parse_option(&join.address, listener->options.advertise, error))
            return false;
        join.address.port = join.address.port ? join.address.port : keys->address.port;
    } else if (strcmp(host, "0.0.0.0") == 0 || strcmp(host, "[::]") == 0) {
        gethostname(host, sizeof join.address.host - 1);
    }
    listener->address = join.address;
    listener->zeromq->derive_public_key(join.server_key, keys->server_key);
    return key_file_write(keys, KEYS_TO_SERVE, folder_file(folder, SERVER_KEY_FILE), error) &&
           key_file_write(&join, KEYS_TO_JOIN, folder_file(folder, JOIN_FILE), error);
}

struct listener *listener_open(struct run_folder *folder, const struct listener_options *options,
                               struct error *error) {
    const struct zeromq *zeromq = zeromq_load(error);
    if (!zeromq)
        return NULL;
    struct listener *listener = NEW(struct listener);
    listener->zeromq = zeromq;
    listener->options = *options;
    listener->message_port = options->encrypt ? PORT_CURVE : PORT_PLAIN;
    struct key_file keys;
    if (choose_keys(listener, folder, &keys, error) && open_sockets(listener, &keys, error) &&
        bind_port(listener, PORT_CURVE, &keys.address, &keys.address.port, error) &&
        (options->encrypt || bind_port(listener, PORT_PLAIN, &keys.address, &listener->plain_port, error)) &&
        write_key_files(listener, folder, &keys, error))
        return listener;
    listener_close(listener, 0);
    return NULL;
}

const struct address *listener_address(const struct listener *listener) {
    return &listener->address;
}

static struct peer_event *queue_event(struct listener *listener, struct peer *peer,
                                      enum peer_event_type type) {
    struct queued_event *queued = NEW(struct queued_event);
    *(listener->first_event ? &listener->last_event->next : &listener->first_event) = queued;
    listener->last_event = queued;
    queued->peer = peer;
    queued->event.type = type;
    queued->event.peer = peer->number;
    return &queued->event;
}

/* The peer's connection is closed within `seconds`. */
PRINTF_LIKE(4, 5)
static void end_peer(struct listener *listener, struct peer *peer, double seconds, const char *format, ...) {
    if (peer->has_ended)
        return;
    peer->has_ended = true;
    guard_close_after(&listener->guard, peer->link, seconds);
    struct peer_event *event = queue_event(listener, peer, PEER_GONE);
    FORMAT_ARGUMENTS(event->reason, format);
}

static bool make_token(char token[TOKEN_BYTES]) {
    uint8_t bytes[TOKEN_BYTES / 2];
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return false;
    hex_encode(token, bytes, sizeof bytes);
    return true;
}

/* Anything but a hello is ignored. It is left over from a connection that has ended. */
static void answer_hello(struct listener *listener, enum port_kind port, const struct frame *route,
                         const struct frame *hello) {
    struct welcome welcome = {0};
    struct link_id link;
    if (hello->size != strlen(HELLO_FRAME) || memcmp(hello->bytes, HELLO_FRAME, hello->size) != 0 ||
        route->size > UINT8_MAX || !guard_claim(&listener->guard, port, hello, &link, &welcome))
        return;
    if (port == listener->message_port) {
        struct peer *peer = NEW(struct peer);
        *peer = (struct peer){.next = listener->peers,
                              .number = ++listener->admitted,
                              .link = link,
                              .route = {.bytes = peer->route_bytes, .size = route->size},
                              .backlog = send_backlog_new()};
        memcpy(peer->route_bytes, route->bytes, route->size);
        listener->peers = peer;
        queue_event(listener, peer, PEER_ADMITTED);
    } else if (make_token(welcome.password) && make_token(welcome.proof)) {
        welcome.plain_port = listener->plain_port;
        guard_expect(&listener->guard, link, &welcome);
    } else {
        guard_close_after(&listener->guard, link, 0);
        return;
    }
    listener->zeromq->send(listener->routers[port], route, &welcome, sizeof welcome, NULL, NULL);
}

static void take_frame(struct listener *listener, struct peer *peer, struct frame *frame) {
    if (frame->size == 0 && !frame->has_more) {
        frame->release(frame);
        end_peer(listener, peer, 0, "it left");
        return;
    }
    const char *fault = received_add(&peer->arriving, frame, listener->options.max_message_bytes);
    if (fault) {
        end_peer(listener, peer, 0, "it sent %s", fault);
    } else if (peer->arriving.missing == 0) {
        queue_event(listener, peer, PEER_MESSAGE)->message = peer->arriving;
        peer->arriving = (struct received_message){0};
    }
}

static struct peer *peer_at_route(const struct listener *listener, const struct frame *route) {
    for (struct peer *peer = listener->peers; peer; peer = peer->next)
        if (!peer->has_ended && peer->route.size == route->size &&
            memcmp(peer->route.bytes, route->bytes, route->size) == 0)
            return peer;
    return NULL;
}

/* This loop ends, since the guard closes a connection on which too much has come that is not delivered. */
static void read_port(struct listener *listener, enum port_kind port) {
    void *router = listener->routers[port];
    for (struct frame *route; (route = listener->zeromq->receive(router)); route->release(route)) {
        struct frame *frame = listener->zeromq->receive(router);
        struct peer *peer = port == listener->message_port ? peer_at_route(listener, route) : NULL;
        bool has_more = frame->has_more;
        if (peer) {
            take_frame(listener, peer, frame);
        } else {
            answer_hello(listener, port, route, frame);
            frame->release(frame);
        }
        while (has_more) {
            frame = listener->zeromq->receive(router);
            has_more = frame->has_more;
            frame->release(frame);
        }
    }
}

/* Closures are noted before the frames are read, so that a peer's last messages come before its PEER_GONE. */
static void fill_queue(struct listener *listener) {
    const uint64_t closures = listener->guard.closures;
    const bool has_closures = closures != listener->closures_seen;
    listener->closures_seen = closures;
    for (struct peer *peer = listener->peers; has_closures && peer; peer = peer->next)
        peer->closure = guard_closure(&listener->guard, peer->link);
    for (enum port_kind port = 0; port <= listener->message_port; port++)
        read_port(listener, port);
    for (struct peer *peer = listener->peers; has_closures && peer; peer = peer->next)
        if (peer->closure)
            end_peer(listener, peer, 0, "%s", peer->closure);
}

static void free_peer(struct listener *listener, struct peer *peer) {
    struct peer **place = &listener->peers;
    while (*place != peer)
        place = &(*place)->next;
    *place = peer->next;
    received_free(&peer->arriving);
    send_backlog_abandon(peer->backlog);
    free(peer);
}

static bool next_event(struct listener *listener, struct peer_event *event) {
    while (listener->first_event) {
        struct queued_event *queued = listener->first_event;
        struct peer *peer = queued->peer;
        listener->first_event = queued->next;
        *event = queued->event;
        free(queued);
        if (event->type != PEER_MESSAGE) {
            if (event->type == PEER_GONE)
                free_peer(listener, peer);
            return true;
        }
        guard_count_read(&listener->guard, peer->link, event->message.wire_bytes);
        if (!peer->is_dropped)
            return true;
        received_free(&event->message);
    }
    return false;
}

/* False if a signal handler ran. */
static bool sleep_for_news(struct listener *listener, double seconds) {
    struct pollfd watched[1 + PORT_KINDS] = {{.fd = listener->guard.wake, .events = POLLIN}};
    nfds_t count = 1;
    for (enum port_kind port = 0; port <= listener->message_port; port++)
        watched[count++] =
            (struct pollfd){.fd = listener->zeromq->descriptor(listener->routers[port]), .events = POLLIN};
    if (poll(watched, count, poll_milliseconds(seconds)) < 0)
        return false;
    if (watched[0].revents)
        eventfd_read(listener->guard.wake, &(eventfd_t){0});
    return true;
}

bool listener_wait(struct listener *listener, double seconds, struct peer_event *event) {
    if (next_event(listener, event))
        return true;
    for (const double deadline = clock_now() + seconds;;) {
        fill_queue(listener);
        if (next_event(listener, event))
            return true;
        const double left = deadline - clock_now();
        if (left <= 0 || !sleep_for_news(listener, left))
            return false;
    }
}

static struct peer *find_peer(const struct listener *listener, uint64_t number) {
    struct peer *peer = listener->peers;
    while (peer && peer->number != number)
        peer = peer->next;
    return peer;
}

void listener_send(struct listener *listener, uint64_t peer, const struct outgoing_message *message) {
    struct peer *receiver = find_peer(listener, peer);
    if (!receiver || receiver->has_ended)
        return;
    if (send_backlog_bytes(receiver->backlog) > listener->options.max_backlog_bytes)
        end_peer(listener, receiver, 0, "it does not read what is sent to it");
    else
        frames_send(listener->zeromq, listener->routers[listener->message_port], &receiver->route,
                    receiver->backlog, message);
}

static void drop_peer(struct listener *listener, struct peer *peer) {
    if (!peer->has_ended)
        listener->zeromq->send(listener->routers[listener->message_port], &peer->route, "", 0, NULL, NULL);
    peer->is_dropped = true;
    end_peer(listener, peer, listener->options.timeout, "the server dropped it");
}

void listener_drop(struct listener *listener, uint64_t peer) {
    struct peer *dropped = find_peer(listener, peer);
    if (dropped)
        drop_peer(listener, dropped);
}

void listener_close(struct listener *listener, double seconds) {
    const double pause = 0.005;
    if (!listener)
        return;
    for (struct peer *peer = listener->peers; peer; peer = peer->next)
        drop_peer(listener, peer);
    for (struct peer_event event; next_event(listener, &event);)
        continue;
    for (const double deadline = clock_now() + seconds;
         clock_now() < deadline && guard_has_open_claims(&listener->guard);)
        clock_sleep(pause);
    guard_stop(&listener->guard);
    for (enum port_kind port = 0; port < PORT_KINDS; port++) {
        listener->zeromq->close(listener->routers[port]);
        listener->zeromq->close(listener->guard.monitors[port]);
    }
    listener->zeromq->close(listener->guard.authenticator);
    listener->zeromq->stop(listener->context);
    free(listener);
}
