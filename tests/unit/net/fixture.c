/* The fixture of the tests of ZeroMQ connections. */
#include "tests/unit/net/fixture.h"

#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/log.h"

void fixture_init(struct fixture *fixture, bool encrypt, double timeout) {
    *fixture = (struct fixture){
        .options = {.encrypt = encrypt,
                    .timeout = timeout,
                    .max_message_bytes = MESSAGE_LIMIT,
                    .max_backlog_bytes = BACKLOG_LIMIT},
        .joining = {.give_up_after = PATIENCE, .timeout = timeout, .max_message_bytes = MESSAGE_LIMIT}};
    log_set_quiet(true);
    const char *temporary = getenv("TMPDIR");
    snprintf(fixture->path, sizeof fixture->path, "%s/sspfw-net-XXXXXX", temporary ? temporary : "/tmp");
    CU_ASSERT_FATAL(mkdtemp(fixture->path) &&
                    folder_open(&fixture->folder, fixture->path, "", &(struct error){0}));
    fixture->joining.join_file = folder_file(&fixture->folder, JOIN_FILE).path;
}

void fixture_listen(struct fixture *fixture) {
    struct error error = {0};
    fixture->listener = listener_open(&fixture->folder, &fixture->options, &error);
    if (!fixture->listener)
        log_error(&error);
    CU_ASSERT_PTR_NOT_NULL_FATAL(fixture->listener);
}

void fixture_free(struct fixture *fixture) {
    listener_close(fixture->listener, 0);
    if (fixture->context)
        zmq_ctx_term(fixture->context);
    DIR *listing = opendir(fixture->folder.path);
    for (const struct dirent *entry; (entry = readdir(listing));)
        unlinkat(fixture->folder.descriptor, entry->d_name, 0);
    closedir(listing);
    CU_ASSERT_EQUAL(rmdir(fixture->folder.path), 0);
    folder_close(&fixture->folder);
}

struct key_file fixture_keys(struct fixture *fixture, enum key_file_kind kind) {
    struct key_file keys = {0};
    const char *name = kind == KEYS_TO_JOIN ? JOIN_FILE : SERVER_KEY_FILE;
    CU_ASSERT_FATAL(key_file_read(&keys, kind, folder_file(&fixture->folder, name), &(struct error){0}));
    return keys;
}

const char *fixture_write_join_file(struct fixture *fixture, const char *name, const struct key_file *keys) {
    const struct file_location location = folder_file(&fixture->folder, name);
    CU_ASSERT_FATAL(key_file_write(keys, KEYS_TO_JOIN, location, &(struct error){0}));
    return location.path;
}

struct peer_event expect_event(struct fixture *fixture, enum peer_event_type type) {
    struct peer_event event = {0};
    CU_ASSERT_FATAL(listener_wait(fixture->listener, PATIENCE, &event));
    if (event.type != type)
        printf("expected event %d, and got %d %s\n", type, event.type, event.reason);
    CU_ASSERT_EQUAL_FATAL(event.type, type);
    return event;
}

/* The only event that may come is an admission. */
static void serve_briefly(struct fixture *fixture, uint64_t *peer) {
    struct peer_event event;
    if (!fixture->listener || *peer) {
        clock_sleep(0.002);
    } else if (listener_wait(fixture->listener, 0.002, &event)) {
        CU_ASSERT_EQUAL(event.type, PEER_ADMITTED);
        *peer = event.peer;
    }
}

struct attempt {
    const struct connection_options *options;
    struct error *error;
    atomic_bool is_over;
};

static void *attempt_main(void *argument) {
    struct attempt *attempt = argument;
    struct connection *connection = connection_open(attempt->options, attempt->error);
    attempt->is_over = true;
    return connection;
}

struct connection *try_joining(struct fixture *fixture, uint64_t *peer, struct error *error) {
    struct attempt attempt = {.options = &fixture->joining, .error = error};
    pthread_t thread;
    void *connection = NULL;
    CU_ASSERT_EQUAL_FATAL(pthread_create(&thread, NULL, attempt_main, &attempt), 0);
    for (*peer = 0; !attempt.is_over;)
        serve_briefly(fixture, peer);
    pthread_join(thread, &connection);
    return connection;
}

struct connection *expect_joining(struct fixture *fixture, uint64_t *peer) {
    struct error error = {0};
    struct connection *connection = try_joining(fixture, peer, &error);
    if (!connection)
        log_error(&error);
    CU_ASSERT_FATAL(connection && *peer);
    return connection;
}

void expect_round_trip(struct fixture *fixture, struct connection *connection, uint64_t peer) {
    connection_send(connection, &(struct outgoing_message){.kind = MESSAGE_REQUEST, .number = 7});
    struct peer_event event = expect_event(fixture, PEER_MESSAGE);
    CU_ASSERT(event.peer == peer && event.message.header.number == 7);
    received_free(&event.message);
    listener_send(fixture->listener, peer, &(struct outgoing_message){.kind = MESSAGE_ANSWER, .number = 8});
    CU_ASSERT(connection_wait(connection, PATIENCE, &event.message) && event.message.header.number == 8);
    received_free(&event.message);
}

pid_t start_child(struct fixture *fixture, bool (*function)(struct fixture *fixture)) {
    fflush(stdout);
    const pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        alarm(3 * PATIENCE);
        _exit(function(fixture) ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    CU_ASSERT_FATAL(child > 0);
    return child;
}

void expect_success(pid_t child) {
    int status = -1;
    CU_ASSERT(waitpid(child, &status, 0) == child && status == 0);
}

void kill_child(pid_t child) {
    CU_ASSERT(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);
}

void stop_child(pid_t child) {
    CU_ASSERT(kill(child, SIGSTOP) == 0 && waitpid(child, NULL, WUNTRACED) == child);
}

void *raw_socket(struct fixture *fixture, int type) {
    if (!fixture->context)
        fixture->context = zmq_ctx_new();
    void *socket = zmq_socket(fixture->context, type);
    zmq_setsockopt(socket, ZMQ_LINGER, &(int){0}, sizeof(int));
    zmq_setsockopt(socket, ZMQ_RCVHWM, &(int){4}, sizeof(int));
    zmq_setsockopt(socket, ZMQ_RECONNECT_IVL, &(int){1000000}, sizeof(int));
    return socket;
}

void raw_connect(void *socket, uint16_t port) {
    char endpoint[32];
    snprintf(endpoint, sizeof endpoint, "tcp://127.0.0.1:%u", port);
    CU_ASSERT_EQUAL_FATAL(zmq_connect(socket, endpoint), 0);
}

void raw_set_password(void *socket, const char *password) {
    zmq_setsockopt(socket, ZMQ_PLAIN_USERNAME, "sspfw", 5);
    zmq_setsockopt(socket, ZMQ_PLAIN_PASSWORD, password, strlen(password));
}

bool raw_greet(struct fixture *fixture, void *socket, double seconds, struct welcome *welcome,
               uint64_t *peer) {
    zmq_send(socket, HELLO_FRAME, strlen(HELLO_FRAME), ZMQ_DONTWAIT);
    *peer = 0;
    for (const double deadline = clock_now() + seconds; clock_now() < deadline; serve_briefly(fixture, peer))
        if (zmq_recv(socket, welcome, sizeof *welcome, ZMQ_DONTWAIT) >= 0)
            return true;
    return false;
}

void *raw_join_first_port(struct fixture *fixture, struct welcome *welcome, uint64_t *peer) {
    const struct key_file keys = fixture_keys(fixture, KEYS_TO_JOIN);
    char secret_key[41], public_key[41];
    zmq_curve_public(public_key, zmq_z85_encode(secret_key, keys.process_key, KEY_BYTES));
    void *socket = raw_socket(fixture, ZMQ_DEALER);
    zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, secret_key, sizeof secret_key);
    zmq_setsockopt(socket, ZMQ_CURVE_PUBLICKEY, public_key, sizeof public_key);
    zmq_setsockopt(socket, ZMQ_CURVE_SERVERKEY, keys.server_key, KEY_BYTES);
    raw_connect(socket, keys.address.port);
    CU_ASSERT_FATAL(raw_greet(fixture, socket, PATIENCE, welcome, peer));
    return socket;
}

void *raw_join(struct fixture *fixture, uint64_t *peer) {
    struct welcome welcome = {0};
    void *first = raw_join_first_port(fixture, &welcome, peer);
    if (fixture->options.encrypt)
        return first;
    void *second = raw_socket(fixture, ZMQ_DEALER);
    raw_set_password(second, welcome.password);
    raw_connect(second, welcome.plain_port);
    CU_ASSERT_FATAL(raw_greet(fixture, second, PATIENCE, &welcome, peer));
    zmq_close(first);
    return second;
}
