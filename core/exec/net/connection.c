/* Finding the server and being admitted, and then sending and receiving. */
#include "core/exec/net/connection.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/base/log.h"
#include "core/exec/net/key_file.h"
#include "core/exec/net/protocol.h"
#include "core/os/clock.h"
#include "core/os/interrupt.h"

/* A join file may be half copied, or about to be replaced by a server that has just started. So a fault is
 * final only once it has been met in this many attempts in a row. */
static const int attempts_per_fault = 4;
static const double pause_between_attempts = 0.25;
/* The seconds that a server which is there gets for its handshake, however small `give_up_after` is. */
static const double shortest_first_attempt = 1;

/* A socket, and what its monitor has said. */
struct dealer {
    void *socket, *monitor;
    bool is_connected, is_refused, is_disconnected;
};

struct connection {
    const struct zeromq *zeromq;
    struct connection_options options;
    void *context;
    struct key_file keys; /* from the last good reading of the join file; its port is 0 until then */
    struct dealer dealer;
    struct send_backlog *backlog;
    struct received_message arriving;
    /* An epoll descriptor for the dealer's sockets and for `pending`. That eventfd is readable while there is
     * something to report that the sockets' own descriptors no longer show. */
    int readiness, pending;
    bool is_pending;
    char loss[128]; /* empty until the connection is lost */
};

static void dealer_close(const struct connection *connection, struct dealer *dealer) {
    void *const sockets[] = {dealer->socket, dealer->monitor};
    for (size_t i = 0; i < 2 && sockets[i]; i++) {
        epoll_ctl(connection->readiness, EPOLL_CTL_DEL, connection->zeromq->descriptor(sockets[i]), NULL);
        connection->zeromq->close(sockets[i]);
    }
    *dealer = (struct dealer){0};
}

static bool watch(const struct connection *connection, int descriptor) {
    return epoll_ctl(connection->readiness, EPOLL_CTL_ADD, descriptor,
                     &(struct epoll_event){.events = EPOLLIN}) == 0;
}

/* Replaces the connection's dealer. The type and the security are those of `options`. */
static bool dealer_open(struct connection *connection, struct socket_options options, uint16_t port,
                        struct error *error) {
    const struct zeromq *zeromq = connection->zeromq;
    struct dealer *dealer = &connection->dealer;
    options.timeout = connection->options.timeout;
    options.heartbeat_interval = heartbeat_interval_for(options.timeout);
    options.is_ipv6 = address_is_ipv6(&connection->keys.address);
    dealer_close(connection, dealer);
    dealer->socket = zeromq->open(connection->context, &options);
    dealer->monitor = dealer->socket ? zeromq->open_monitor(connection->context, dealer->socket) : NULL;
    return (dealer->monitor && watch(connection, zeromq->descriptor(dealer->socket)) &&
            watch(connection, zeromq->descriptor(dealer->monitor)) &&
            zeromq->connect(dealer->socket, connection->keys.address.host, port)) ||
           fail(error, "cannot connect to %s:%u: %s", connection->keys.address.host, port, strerror(errno));
}

static void read_monitor(struct connection *connection) {
    struct dealer *dealer = &connection->dealer;
    for (enum socket_event event; (event = connection->zeromq->next_event(dealer->monitor, &(int){0}));) {
        dealer->is_connected |= event == SOCKET_HANDSHAKE_DONE;
        dealer->is_refused |= event == SOCKET_REFUSED;
        dealer->is_disconnected |= event == SOCKET_DISCONNECTED;
    }
}

/* False if a signal handler ran. */
static bool sleep_for_news(const struct connection *connection, double seconds) {
    return poll(&(struct pollfd){.fd = connection->readiness, .events = POLLIN}, 1,
                poll_milliseconds(seconds)) >= 0;
}

static bool join_file_has_changed(const struct connection *connection) {
    struct key_file keys;
    return key_file_read(&keys, KEYS_TO_JOIN, file_at(connection->options.join_file), &(struct error){0}) &&
           memcmp(&keys, &connection->keys, sizeof keys) != 0;
}

/* Sends the hello and waits for the welcome. `deadline` holds only until the handshake is done. */
static bool greet(struct connection *connection, double deadline, struct welcome *welcome) {
    const struct dealer *dealer = &connection->dealer;
    connection->zeromq->send(dealer->socket, NULL, HELLO_FRAME, strlen(HELLO_FRAME), NULL, NULL);
    for (;; sleep_for_news(connection, pause_between_attempts)) {
        read_monitor(connection);
        struct frame *frame = connection->zeromq->receive(dealer->socket);
        if (frame) {
            const bool is_welcome = frame->size == sizeof *welcome;
            if (is_welcome)
                memcpy(welcome, frame->bytes, sizeof *welcome);
            welcome->password[TOKEN_BYTES - 1] = '\0';
            frame->release(frame);
            return is_welcome;
        }
        if (dealer->is_disconnected || dealer->is_refused || interrupt_signal() ||
            (!dealer->is_connected && (clock_now() >= deadline || join_file_has_changed(connection))))
            return false;
    }
}

/* The wait is short, since the server may just have ended, and its successor should be found soon. */
static const double signature_seconds = 1.5;

/* A CURVE server with other keys closes the connection without a word, and so does a proxy or a tunnel whose
 * server is down. Only the first starts by sending ZeroMQ's signature. `is_open` gets whether the port took
 * the connection. */
static bool finds_zeromq(struct connection *connection, double deadline, bool *is_open, struct error *error) {
    const size_t signature_bytes = 10;
    if (!dealer_open(connection, (struct socket_options){.type = SOCKET_STREAM},
                     connection->keys.address.port, error))
        return false;
    for (;; sleep_for_news(connection, pause_between_attempts)) {
        read_monitor(connection);
        for (struct frame *frame; (frame = connection->zeromq->receive(connection->dealer.socket));) {
            *is_open = true; /* a stream socket reports a new connection with an empty message */
            const bool is_data = !frame->has_more && frame->size > 0;
            const bool is_signature = frame->size == signature_bytes && frame->bytes[0] == '\xff';
            frame->release(frame);
            if (is_data)
                return is_signature;
        }
        if (connection->dealer.is_disconnected || clock_now() >= deadline || interrupt_signal())
            return false;
    }
}

/* This socket must not reconnect, since whoever had the port by then would not be asked for the proof. */
static bool move_to_plain_port(struct connection *connection, const struct welcome *first,
                               struct error *error) {
    struct dealer curve = connection->dealer;
    struct welcome second = {0};
    const char *host = connection->keys.address.host;
    epoll_ctl(connection->readiness, EPOLL_CTL_DEL, connection->zeromq->descriptor(curve.socket), NULL);
    epoll_ctl(connection->readiness, EPOLL_CTL_DEL, connection->zeromq->descriptor(curve.monitor), NULL);
    connection->dealer = (struct dealer){0};
    const bool is_welcomed =
        dealer_open(connection, (struct socket_options){.type = SOCKET_DEALER, .password = first->password},
                    first->plain_port, error) &&
        greet(connection, clock_now() + connection->options.timeout, &second);
    dealer_close(connection, &curve);
    if (!is_welcomed)
        return refuse(error,
                      "the server has `encrypt: false`, and cannot be reached on its second port, %s:%u; "
                      "open that port too, or let it encrypt",
                      host, first->plain_port);
    return secrets_equal(second.proof, first->proof, TOKEN_BYTES) ||
           refuse(error, "what answers on the server's second port, %s:%u, is not the server", host,
                  first->plain_port);
}

/* If it fails, the status is STATUS_BAD_INPUT for a fault, and STATUS_FAILED if there is no server yet. */
static bool try_to_join(struct connection *connection, double deadline, struct error *error) {
    const struct key_file *keys = &connection->keys;
    const struct dealer *dealer = &connection->dealer;
    const char *path = connection->options.join_file, *host = keys->address.host;
    struct error unreadable = {0};
    if (!key_file_read(&connection->keys, KEYS_TO_JOIN, file_at(path), &unreadable) && !keys->address.port)
        return !path_exists(path) && errno == ENOENT ? fail(error, "there is no join file %s", path)
                                                     : error_propagate(error, &unreadable);
    const uint16_t port = keys->address.port;
    const struct socket_options curve = {.type = SOCKET_DEALER,
                                         .secret_key = keys->process_key,
                                         .server_key = keys->server_key,
                                         .reconnects = true};
    struct welcome welcome = {0};
    if (!dealer_open(connection, curve, port, error))
        return false;
    if (greet(connection, deadline, &welcome))
        return !welcome.plain_port || move_to_plain_port(connection, &welcome, error);
    if (dealer->is_refused)
        return refuse(error,
                      "the server at %s:%u refuses the key in %s; copy join.key from its run folder again",
                      host, port, path);
    bool is_open = false;
    if (!dealer->is_connected && dealer->is_disconnected &&
        finds_zeromq(connection, fmin(deadline, clock_now() + signature_seconds), &is_open, error))
        return refuse(error,
                      "the server at %s:%u is not the one that wrote %s: it does not have that run's key. If "
                      "the run was started afresh, copy its new join.key",
                      host, port, path);
    if (!is_open) {
        struct address numeric = keys->address;
        const char *fault = address_resolve(&numeric);
        return fault ? fail(error, "cannot find the host %s that %s names: %s", host, path, fault)
                     : fail(error, "no server answers at %s:%u, the address in %s", host, port, path);
    }
    return fail(error,
                "something at %s:%u, the address in %s, takes connections but does not answer as a server",
                host, port, path);
}

static bool join(struct connection *connection, struct error *error) {
    const double seconds = connection->options.give_up_after, deadline = clock_now() + seconds;
    /* The first attempt is short, so that the user soon learns what the process waits for. */
    double attempt_end =
        clock_now() + fmin(fmax(seconds, shortest_first_attempt), connection->options.timeout);
    for (int faults = 0;; attempt_end = deadline) {
        struct error problem = {0};
        if (try_to_join(connection, attempt_end, &problem))
            return true;
        dealer_close(connection, &connection->dealer);
        if (interrupt_signal())
            return false;
        faults = problem.status == STATUS_BAD_INPUT ? faults + 1 : 0;
        const bool is_late = clock_now() + pause_between_attempts >= deadline;
        if (faults == attempts_per_fault || (faults > 0 && is_late))
            return error_propagate(error, &problem);
        if (is_late)
            return fail(error, "%s; gave up after %g s", problem.message, seconds);
        APPEND(problem.message, "; waiting up to %g s", seconds);
        if (faults == 0)
            log_once(false, problem.message);
        clock_sleep(pause_between_attempts);
    }
}

/* Any call on a socket may use up the readiness of its descriptor, so each public function ends with this.
 * `is_drained` is whether the last call on the socket found no frame. */
static void update_pending(struct connection *connection, bool is_drained) {
    const bool is_pending = connection->loss[0] || connection->dealer.is_disconnected ||
                            (!is_drained && connection->zeromq->has_frame(connection->dealer.socket));
    if (is_pending && !connection->is_pending)
        eventfd_write(connection->pending, 1);
    if (!is_pending && connection->is_pending)
        eventfd_read(connection->pending, &(eventfd_t){0});
    connection->is_pending = is_pending;
}

struct connection *connection_open(const struct connection_options *options, struct error *error) {
    const struct zeromq *zeromq = zeromq_load(error);
    if (!zeromq)
        return NULL;
    struct connection *connection = malloc(sizeof *connection);
    if (!connection)
        memory_exhausted();
    *connection = (struct connection){.zeromq = zeromq,
                                      .options = *options,
                                      .context = zeromq->start(),
                                      .backlog = send_backlog_new(),
                                      .readiness = epoll_create1(EPOLL_CLOEXEC),
                                      .pending = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (!connection->context || !watch(connection, connection->pending)) {
        fail(error, "cannot start ZeroMQ: %s", strerror(errno));
    } else if (join(connection, error)) {
        update_pending(connection, false);
        return connection;
    }
    connection_close(connection, 0);
    return NULL;
}

void connection_send(struct connection *connection, const struct outgoing_message *message) {
    if (connection->loss[0])
        return;
    frames_send(connection->zeromq, connection->dealer.socket, NULL, connection->backlog, message);
    update_pending(connection, false);
}

static void lose(struct connection *connection, const char *reason, const char *detail) {
    snprintf(connection->loss, sizeof connection->loss, "%s%s", reason, detail);
    dealer_close(connection, &connection->dealer);
}

/* Reads frames until `arriving` is whole, which it returns, or until there are none. */
static bool assemble(struct connection *connection) {
    while (!connection->loss[0]) {
        struct frame *frame = connection->zeromq->receive(connection->dealer.socket);
        if (!frame && connection->dealer.is_disconnected) {
            lose(connection, "the connection to the server broke or fell silent", "");
        } else if (!frame) {
            read_monitor(connection);
            if (!connection->dealer.is_disconnected) /* if it is, frames may have come just before */
                return false;
        } else if (frame->size == 0) {
            frame->release(frame);
            lose(connection, "the server closed the connection", "");
        } else {
            const char *fault =
                received_add(&connection->arriving, frame, connection->options.max_message_bytes);
            if (fault)
                lose(connection, "the server sent ", fault);
            else if (connection->arriving.missing == 0)
                return true;
        }
    }
    return false;
}

bool connection_poll(struct connection *connection, struct received_message *message) {
    const bool is_whole = assemble(connection);
    if (is_whole) {
        *message = connection->arriving;
        connection->arriving = (struct received_message){0};
    }
    update_pending(connection, !is_whole);
    return is_whole;
}

bool connection_wait(struct connection *connection, double seconds, struct received_message *message) {
    for (const double deadline = clock_now() + seconds; !connection_poll(connection, message);) {
        const double left = deadline - clock_now();
        if (connection->loss[0] || left <= 0 || !sleep_for_news(connection, left))
            return false;
    }
    return true;
}

const char *connection_loss(const struct connection *connection) {
    return connection->loss[0] ? connection->loss : NULL;
}

int connection_descriptor(const struct connection *connection) {
    return connection->readiness;
}

/* The server closes the connection once it has read the empty frame. ZeroMQ's own lingering may cut off the
 * last frames. */
void connection_close(struct connection *connection, double seconds) {
    if (!connection)
        return;
    if (connection->dealer.socket)
        connection->zeromq->send(connection->dealer.socket, NULL, "", 0, NULL, NULL);
    for (const double deadline = clock_now() + seconds;
         connection->dealer.socket && clock_now() < deadline;) {
        struct received_message unwanted;
        if (connection_wait(connection, deadline - clock_now(), &unwanted))
            received_free(&unwanted);
    }
    dealer_close(connection, &connection->dealer);
    connection->zeromq->stop(connection->context);
    received_free(&connection->arriving);
    send_backlog_abandon(connection->backlog);
    close(connection->readiness);
    close(connection->pending);
    free(connection);
}
