/* A listener on loopback with a scratch run folder, and the kinds of peer that the tests set on it. */
#ifndef TESTS_UNIT_NET_FIXTURE_H
#define TESTS_UNIT_NET_FIXTURE_H

#include <sys/types.h>
#include <zmq.h>

#include "core/exec/net/connection.h"
#include "core/exec/net/listener.h"
#include "core/exec/net/protocol.h"
#include "core/os/clock.h"
#include "tests/unit/unit.h"

enum {
    PATIENCE = 20, /* seconds that no test should come near */
    MESSAGE_LIMIT = 4 * MAX_FRAME_BYTES,
    BACKLOG_LIMIT = 2 * MESSAGE_LIMIT
};

struct fixture {
    char path[1024];
    struct run_folder folder;
    struct listener_options options;
    struct connection_options joining;
    struct listener *listener;
    void *context; /* for the sockets that a test opens with libzmq itself */
};

/* Makes the folder and the options. Fork processes between this and fixture_listen, while there is no thread.
 */
void fixture_init(struct fixture *fixture, bool encrypt, double timeout);
void fixture_listen(struct fixture *fixture);
void fixture_free(struct fixture *fixture);

struct key_file fixture_keys(struct fixture *fixture, enum key_file_kind kind);

/* Writes the join file `name` in the folder, and returns its path. */
const char *fixture_write_join_file(struct fixture *fixture, const char *name, const struct key_file *keys);

/* The next event, which must be of that type. */
struct peer_event expect_event(struct fixture *fixture, enum peer_event_type type);

/* Calls connection_open while the listener, if there is one, is served. `peer` is 0 if none was admitted. */
struct connection *try_joining(struct fixture *fixture, uint64_t *peer, struct error *error);
struct connection *expect_joining(struct fixture *fixture, uint64_t *peer);

/* Sends a message each way. */
void expect_round_trip(struct fixture *fixture, struct connection *connection, uint64_t peer);

/* Runs `function` in a process that ends by itself, with the status 0 if it returns true. */
pid_t start_child(struct fixture *fixture, bool (*function)(struct fixture *fixture));
void expect_success(pid_t child);
void kill_child(pid_t child);
void stop_child(pid_t child);

/* A bare socket of libzmq's, which has yet to connect. */
void *raw_socket(struct fixture *fixture, int type);
void raw_connect(void *socket, uint16_t port);
void raw_set_password(void *socket, const char *password);

/* Sends the hello, and serves the listener for up to `seconds` until there is a welcome. */
bool raw_greet(struct fixture *fixture, void *socket, double seconds, struct welcome *welcome,
               uint64_t *peer);

/* A bare socket that has the key, and has been welcomed at the first port. */
void *raw_join_first_port(struct fixture *fixture, struct welcome *welcome, uint64_t *peer);

/* A bare socket that has been admitted. It takes in only a few frames that nobody reads. */
void *raw_join(struct fixture *fixture, uint64_t *peer);

#endif
