/* Messages between admitted processes and the server, and each way in which a connection ends. */
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/base/log.h"
#include "tests/unit/net/fixture.h"

static const double short_timeout = 1;
static char pattern[MESSAGE_LIMIT + 1];

static struct outgoing_message message_of(const struct span *span) {
    return (struct outgoing_message){.kind = MESSAGE_STATE, .spans = span, .count = 1};
}

static void expect_gone(struct fixture *fixture, uint64_t peer, const char *words) {
    const struct peer_event event = expect_event(fixture, PEER_GONE);
    if (!strstr(event.reason, words))
        puts(event.reason);
    CU_ASSERT(event.peer == peer && strstr(event.reason, words));
}

static bool is_lost(struct connection *connection, const char *words) {
    struct received_message message;
    while (connection_wait(connection, PATIENCE, &message))
        received_free(&message);
    return connection_loss(connection) && strstr(connection_loss(connection), words);
}

static void expect_same(struct received_message *received, const struct outgoing_message *sent) {
    struct arena arena = {0};
    uint64_t size = 0;
    CU_ASSERT(received->header.kind == sent->kind && received->header.number == sent->number);
    for (uint64_t i = 0; i < sent->count; i++) {
        CU_ASSERT_FALSE(received_read(received, NULL, sent->spans[i].size + 1));
        const char *bytes = received_read_any(received, &arena, &size);
        CU_ASSERT(bytes && size == sent->spans[i].size && memcmp(bytes, sent->spans[i].bytes, size) == 0);
    }
    CU_ASSERT_FALSE(received_read(received, NULL, 0));
    received_free(received);
    arena_free(&arena);
}

static void messages_of_every_size_arrive_whole(void) {
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = (char)(i * 7 + i / 251);
    const struct span spans[] = {{pattern + 1, MAX_SMALL_SPAN_BYTES + 1},
                                 {pattern, 0},
                                 {pattern + 2, MAX_FRAME_BYTES},
                                 {pattern + 3, MAX_SMALL_SPAN_BYTES},
                                 {pattern + 4, 2 * MAX_FRAME_BYTES + 1},
                                 {pattern + 5, 3},
                                 {pattern, MESSAGE_LIMIT}};
    const struct outgoing_message messages[] = {
        {MESSAGE_READY, 1, NULL, 0, SPANS_COPIED},
        {MESSAGE_REQUEST, 2, spans, MAX_SPANS, SPANS_COPIED},
        {MESSAGE_ANSWER, UINT32_MAX, spans, MAX_SPANS, SPANS_BORROWED},
        {MESSAGE_STATE, 4, spans + MAX_SPANS, 1, SPANS_BORROWED}};
    for (int encrypt = 1; encrypt >= 0; encrypt--) {
        struct fixture fixture;
        uint64_t peer = 0;
        fixture_init(&fixture, encrypt, PATIENCE);
        fixture_listen(&fixture);
        struct connection *connection = expect_joining(&fixture, &peer);
        /* The rounds add up to more than may wait at once. */
        for (int round = 0; round < 3; round++) {
            for (size_t i = 0; i < 4; i++) {
                connection_send(connection, &messages[i]);
                listener_send(fixture.listener, peer, &messages[i]);
            }
            for (size_t i = 0; i < 4; i++) {
                struct received_message message = expect_event(&fixture, PEER_MESSAGE).message;
                expect_same(&message, &messages[i]);
                CU_ASSERT_FATAL(connection_wait(connection, PATIENCE, &message));
                expect_same(&message, &messages[i]);
            }
        }
        const struct outgoing_message oversize = message_of(&(struct span){pattern, MESSAGE_LIMIT + 1});
        listener_send(fixture.listener, peer, &oversize);
        CU_ASSERT(is_lost(connection, "larger than the limit"));
        connection_close(connection, 0);
        fixture_free(&fixture);
    }
}

static void last_messages_come_before_the_end(void) {
    const struct span span = {pattern, MESSAGE_LIMIT};
    const struct outgoing_message last = message_of(&span);
    for (int encrypt = 1; encrypt >= 0; encrypt--) {
        struct fixture fixture;
        uint64_t peer = 0;
        fixture_init(&fixture, encrypt, PATIENCE);
        fixture_listen(&fixture);
        struct connection *connection = expect_joining(&fixture, &peer);
        connection_send(connection, &last);
        connection_close(connection, short_timeout);
        struct received_message message = expect_event(&fixture, PEER_MESSAGE).message;
        expect_same(&message, &last);
        expect_gone(&fixture, peer, "it left");

        connection = expect_joining(&fixture, &peer);
        listener_send(fixture.listener, peer, &last);
        listener_close(fixture.listener, short_timeout);
        fixture.listener = NULL;
        CU_ASSERT_FATAL(connection_wait(connection, PATIENCE, &message));
        CU_ASSERT(is_lost(connection, "the server closed"));
        connection_close(connection, PATIENCE);
        expect_same(&message, &last);
        fixture_free(&fixture);
    }
}

static void a_dropped_peer_gets_the_reason_and_is_heard_no_more(void) {
    const struct span span = {"another config", 14};
    const struct outgoing_message reason = message_of(&span);
    for (int encrypt = 1; encrypt >= 0; encrypt--) {
        struct fixture fixture;
        uint64_t peer = 0, later = 0;
        fixture_init(&fixture, encrypt, PATIENCE);
        fixture_listen(&fixture);
        struct connection *connection = expect_joining(&fixture, &peer);
        for (int i = 0; i < 3; i++)
            connection_send(connection, &reason);
        clock_sleep(0.05);
        struct received_message message = expect_event(&fixture, PEER_MESSAGE).message;
        received_free(&message);
        listener_send(fixture.listener, peer, &reason);
        listener_drop(fixture.listener, peer);
        connection_send(connection, &reason);
        expect_gone(&fixture, peer, "dropped");
        listener_send(fixture.listener, peer, &reason);
        listener_drop(fixture.listener, peer);
        CU_ASSERT_FATAL(connection_wait(connection, PATIENCE, &message));
        expect_same(&message, &reason);
        CU_ASSERT(is_lost(connection, "the server closed"));
        connection_close(connection, 0);
        connection = expect_joining(&fixture, &later);
        CU_ASSERT_EQUAL(later, peer + 1);
        expect_round_trip(&fixture, connection, later);
        connection_close(connection, 0);
        fixture_free(&fixture);
    }
}

static bool is_readable(const struct connection *connection, int milliseconds) {
    return poll(&(struct pollfd){.fd = connection_descriptor(connection), .events = POLLIN}, 1,
                milliseconds) == 1;
}

/* The calls between the sleeps are those that other threads would make. */
static void the_descriptor_stays_readable_whatever_else_is_called(void) {
    struct fixture fixture;
    struct received_message message;
    const struct outgoing_message note = {.kind = MESSAGE_STOP};
    uint64_t peer = 0;
    fixture_init(&fixture, true, PATIENCE);
    fixture_listen(&fixture);
    struct connection *connection = expect_joining(&fixture, &peer);
    for (int i = 0; i < 3; i++)
        listener_send(fixture.listener, peer, &note);
    for (int i = 0; i < 3; i++) {
        clock_sleep(0.02);
        connection_send(connection, &note);
        CU_ASSERT(is_readable(connection, PATIENCE * 1000));
        CU_ASSERT_FATAL(connection_wait(connection, PATIENCE, &message));
        received_free(&message);
    }
    CU_ASSERT_FALSE(connection_wait(connection, 0.05, &message));
    CU_ASSERT_FALSE(is_readable(connection, 20));
    listener_close(fixture.listener, 0);
    fixture.listener = NULL;
    CU_ASSERT(is_readable(connection, PATIENCE * 1000) && is_lost(connection, "") &&
              is_readable(connection, 0));
    connection_close(connection, 0);
    fixture_free(&fixture);
}

/* Says that it is there, and again each time that it has lost the server and found it. Replies to any
 * message, and ends at MESSAGE_END. */
static bool keep_joining(struct fixture *fixture) {
    for (struct error error = {0};;) {
        struct received_message message;
        struct connection *connection = connection_open(&fixture->joining, &error);
        if (!connection)
            return !log_error(&error);
        connection_send(connection,
                        &(struct outgoing_message){.kind = MESSAGE_READY, .number = (uint32_t)getpid()});
        while (!connection_loss(connection)) {
            poll(&(struct pollfd){.fd = connection_descriptor(connection), .events = POLLIN}, 1, -1);
            if (!connection_poll(connection, &message))
                continue;
            if (message.header.kind == MESSAGE_END)
                return true;
            received_free(&message);
            connection_send(connection, &(struct outgoing_message){.kind = MESSAGE_REQUEST});
        }
        connection_close(connection, 0);
    }
}

static uint64_t expect_ready(struct fixture *fixture) {
    const uint64_t peer = expect_event(fixture, PEER_ADMITTED).peer;
    struct peer_event event = expect_event(fixture, PEER_MESSAGE);
    CU_ASSERT(event.peer == peer && event.message.header.kind == MESSAGE_READY);
    received_free(&event.message);
    return peer;
}

static void end_child(struct fixture *fixture, uint64_t peer, pid_t child) {
    listener_send(fixture->listener, peer, &(struct outgoing_message){.kind = MESSAGE_END});
    expect_success(child);
}

static void a_killed_peer_is_gone_without_the_timeout(void) {
    for (int encrypt = 1; encrypt >= 0; encrypt--) {
        struct fixture fixture;
        fixture_init(&fixture, encrypt, 100 * PATIENCE);
        const pid_t child = start_child(&fixture, keep_joining);
        fixture_listen(&fixture);
        const uint64_t peer = expect_ready(&fixture);
        kill_child(child);
        expect_gone(&fixture, peer, "broke");
        fixture_free(&fixture);
    }
}

/* The peer is stopped with a message on its way, to which it replies when it wakes. The large one fills TCP's
 * buffers, so that no heartbeat can be sent. */
static void a_stopped_peer_is_gone_and_comes_back_as_another(void) {
    for (int encrypt = 1; encrypt >= 0; encrypt--) {
        struct fixture fixture;
        fixture_init(&fixture, encrypt, short_timeout);
        fixture.options.max_backlog_bytes = 1 << 30;
        const pid_t child = start_child(&fixture, keep_joining);
        fixture_listen(&fixture);
        const uint64_t peer = expect_ready(&fixture);
        stop_child(child);
        const double stopped_at = clock_now();
        const struct span span = {pattern, encrypt ? 1 : MESSAGE_LIMIT};
        for (int i = 0; i < 16; i++)
            listener_send(fixture.listener, peer,
                          &(struct outgoing_message){MESSAGE_STATE, 0, &span, 1, SPANS_BORROWED});
        expect_gone(&fixture, peer, "silent");
        CU_ASSERT(clock_now() - stopped_at > short_timeout / 2);
        kill(child, SIGCONT);
        CU_ASSERT_EQUAL(expect_ready(&fixture), peer + 1);
        end_child(&fixture, peer + 1, child);
        fixture_free(&fixture);
    }
}

/* Many more messages wait than ZeroMQ's default high-water mark allows. */
static void being_busy_is_not_silence(void) {
    enum {
        MESSAGES = 3000
    };
    struct fixture fixtures[2];
    struct connection *connections[2];
    uint64_t peers[2];
    for (int i = 0; i < 2; i++) {
        fixture_init(&fixtures[i], i, short_timeout);
        fixture_listen(&fixtures[i]);
        connections[i] = expect_joining(&fixtures[i], &peers[i]);
        for (uint32_t number = 0; number < MESSAGES; number++) {
            connection_send(connections[i], &(struct outgoing_message){.number = number});
            listener_send(fixtures[i].listener, peers[i], &(struct outgoing_message){.number = number});
        }
    }
    clock_sleep(2.5 * short_timeout);
    for (int i = 0; i < 2; i++) {
        for (uint32_t number = 0; number < MESSAGES; number++) {
            struct received_message message = expect_event(&fixtures[i], PEER_MESSAGE).message;
            CU_ASSERT_EQUAL(message.header.number, number);
            received_free(&message);
            CU_ASSERT_FATAL(connection_wait(connections[i], PATIENCE, &message) &&
                            message.header.number == number);
            received_free(&message);
        }
        expect_round_trip(&fixtures[i], connections[i], peers[i]);
        connection_close(connections[i], 0);
        fixture_free(&fixtures[i]);
    }
}

static void a_process_outwaits_a_busy_server(void) {
    struct fixture fixture;
    fixture_init(&fixture, false, PATIENCE);
    fixture.joining.give_up_after = 1.5;
    const pid_t child = start_child(&fixture, keep_joining);
    fixture_listen(&fixture);
    clock_sleep(2);
    end_child(&fixture, expect_ready(&fixture), child);
    fixture_free(&fixture);
}

static bool serve_until_idle(struct fixture *fixture) {
    struct listener *listener = listener_open(&fixture->folder, &fixture->options, &(struct error){0});
    struct peer_event event;
    while (listener && listener_wait(listener, PATIENCE, &event))
        continue;
    return false;
}

/* The process has a copy of the first join file. The server comes back in the other mode. */
static void a_process_finds_a_restarted_server(void) {
    for (int encrypt = 1; encrypt >= 0; encrypt--) {
        struct fixture fixture;
        uint64_t peer = 0;
        fixture_init(&fixture, encrypt, encrypt ? PATIENCE : short_timeout);
        const pid_t server = start_child(&fixture, serve_until_idle);
        struct connection *connection = connection_open(&fixture.joining, &(struct error){0});
        CU_ASSERT_PTR_NOT_NULL_FATAL(connection);
        const struct key_file keys = fixture_keys(&fixture, KEYS_TO_JOIN);
        fixture.joining.join_file = fixture_write_join_file(&fixture, "copy.key", &keys);
        kill(server, encrypt ? SIGKILL : SIGSTOP);
        CU_ASSERT(is_lost(connection, "broke or fell silent"));
        connection_close(connection, PATIENCE);
        kill_child(server);
        const pid_t child = start_child(&fixture, keep_joining);
        clock_sleep(0.1);
        fixture.options.resume = true;
        fixture.options.encrypt = !encrypt;
        fixture_listen(&fixture);
        peer = expect_ready(&fixture);
        end_child(&fixture, peer, child);
        fixture_free(&fixture);
    }
}

static void a_waiting_process_follows_a_new_join_file(void) {
    struct fixture fixture;
    fixture_init(&fixture, true, PATIENCE);
    fixture_listen(&fixture);
    listener_close(fixture.listener, 0);
    const pid_t child = start_child(&fixture, keep_joining);
    clock_sleep(0.1);
    fixture_listen(&fixture);
    end_child(&fixture, expect_ready(&fixture), child);
    fixture_free(&fixture);
}

static void a_server_holds_a_hundred_processes_and_more(void) {
    enum {
        PROCESSES = 120
    };
    struct fixture fixture;
    pid_t children[PROCESSES];
    fixture_init(&fixture, false, PATIENCE);
    for (int i = 0; i < PROCESSES; i++)
        children[i] = start_child(&fixture, keep_joining);
    fixture_listen(&fixture);
    pid_t process_of[PROCESSES + 1] = {0};
    for (int ready = 0; ready < PROCESSES;) {
        struct peer_event event;
        CU_ASSERT_FATAL(listener_wait(fixture.listener, PATIENCE, &event) && event.type != PEER_GONE &&
                        event.peer <= PROCESSES);
        ready += event.type == PEER_MESSAGE;
        process_of[event.peer] = (pid_t)event.message.header.number;
        received_free(&event.message);
    }
    for (uint64_t peer = 1; peer <= PROCESSES; peer += 10) {
        CU_ASSERT_FATAL(process_of[peer] > 0);
        kill(process_of[peer], SIGKILL);
        expect_gone(&fixture, peer, "broke");
    }
    for (int i = 0; i < PROCESSES; i++)
        kill_child(children[i]);
    fixture_free(&fixture);
}

/* Runs `misbehave` on a bare peer. That peer must then be gone, and another must be unharmed. */
static void expect_only_it_gone(struct fixture *fixture,
                                void (*misbehave)(struct fixture *, void *, uint64_t), const char *words) {
    uint64_t good = 0, bad = 0;
    struct connection *connection = expect_joining(fixture, &good);
    void *socket = raw_join(fixture, &bad);
    misbehave(fixture, socket, bad);
    expect_gone(fixture, bad, words);
    expect_round_trip(fixture, connection, good);
    zmq_close(socket);
    connection_close(connection, 0);
    CU_ASSERT_EQUAL(expect_event(fixture, PEER_GONE).peer, good);
}

static const struct malformed {
    struct message_header header;
    size_t first_size, second_size; /* of the frames */
    int flags;
    const char *words;
} * malformed, malformed_cases[] = {
                   {{0}, 63, 0, 0, "no header"},
                   {{0}, 65, 0, 0, "not as its header says"},
                   {{.count = MAX_SPANS + 1}, 64, 0, 0, "too many spans"},
                   {{.count = 1, .sizes = {0, 1}}, 64, 0, 0, "more sizes than spans"},
                   {{.count = 2, .sizes = {MESSAGE_LIMIT, 1}}, 65, 0, 0, "larger than the limit"},
                   {{.count = 2, .sizes = {10000, UINT64_MAX - 9999}}, 64, 0, 0, "larger than the limit"},
                   {{.count = 1, .sizes = {10000}}, 64, 10001, 0, "not as its header says"},
                   {{.count = 1, .sizes = {10000}}, 64, 10000, ZMQ_SNDMORE, "multipart"},
                   {{.count = 1, .sizes = {MESSAGE_LIMIT}}, 64, MESSAGE_LIMIT, 0, "broke"}};

static void send_malformed(struct fixture *fixture, void *socket, uint64_t peer) {
    (void)fixture, (void)peer;
    memcpy(pattern, &malformed->header, sizeof malformed->header);
    zmq_send(socket, pattern, malformed->first_size, malformed->flags);
    if (malformed->second_size)
        zmq_send(socket, pattern, malformed->second_size, 0);
    zmq_send(socket, &(struct message_header){0}, sizeof(struct message_header), 0);
}

static void a_malformed_message_costs_only_its_sender(void) {
    for (int encrypt = 1; encrypt >= 0; encrypt--) {
        struct fixture fixture;
        fixture_init(&fixture, encrypt, PATIENCE);
        fixture_listen(&fixture);
        for (size_t i = 0; i < sizeof malformed_cases / sizeof *malformed; i++) {
            malformed = &malformed_cases[i];
            expect_only_it_gone(&fixture, send_malformed, malformed->words);
        }
        fixture_free(&fixture);
    }
}

static void send_what_is_never_read(struct fixture *fixture, void *socket, uint64_t peer) {
    (void)socket;
    for (int i = 0; i < 100; i++)
        listener_send(fixture->listener, peer,
                      &(struct outgoing_message){MESSAGE_STATE, 0, &(struct span){pattern, MESSAGE_LIMIT}, 1,
                                                 SPANS_BORROWED});
}

/* libzmq sends no part of a message before it has the last, so this writes the parts itself, as ZeroMQ frames
 * them without CURVE. The listener's thread is busy meanwhile. */
static void send_endless_parts(struct fixture *fixture, void *socket, uint64_t peer) {
    const size_t part_bytes = 128, enough = 100 * (size_t)BACKLOG_LIMIT;
    zmq_msg_t message;
    listener_send(fixture->listener, peer, &(struct outgoing_message){0});
    zmq_msg_init(&message);
    CU_ASSERT_FATAL(zmq_msg_recv(&message, socket, 0) > 0);
    struct pollfd bare = {.fd = dup(zmq_msg_get(&message, ZMQ_SRCFD)), .events = POLLOUT | POLLRDHUP};
    zmq_msg_close(&message);
    for (size_t i = 0; i < MESSAGE_LIMIT; i += part_bytes)
        memcpy(pattern + i, (char[]){1, (char)(part_bytes - 2)}, 2);
    size_t total = 0;
    while (total < enough && poll(&bare, 1, PATIENCE * 1000) == 1 && bare.revents == POLLOUT) {
        const ssize_t sent = send(bare.fd, pattern + total % MESSAGE_LIMIT,
                                  MESSAGE_LIMIT - total % MESSAGE_LIMIT, MSG_NOSIGNAL);
        total += sent > 0 ? (size_t)sent : 0;
    }
    CU_ASSERT(total > BACKLOG_LIMIT && total < enough);
    close(bare.fd);
}

static void what_waits_for_a_peer_or_from_it_is_bounded(void) {
    for (int encrypt = 1; encrypt >= 0; encrypt--) {
        struct fixture fixture;
        uint64_t peer = 0;
        fixture_init(&fixture, encrypt, 100 * PATIENCE);
        fixture_listen(&fixture);
        expect_only_it_gone(&fixture, send_what_is_never_read, "does not read");
        if (!encrypt)
            expect_only_it_gone(&fixture, send_endless_parts, "more than may wait");
        struct connection *connection = expect_joining(&fixture, &peer);
        for (int i = 0; i < 8; i++)
            connection_send(connection, &(struct outgoing_message){MESSAGE_STATE, 0,
                                                                   &(struct span){pattern, MESSAGE_LIMIT}, 1,
                                                                   SPANS_BORROWED});
        CU_ASSERT(is_lost(connection, "broke"));
        connection_close(connection, 0);
        fixture_free(&fixture);
    }
}

CU_TestInfo unit_tests[] = {UNIT_TEST(messages_of_every_size_arrive_whole),
                            UNIT_TEST(last_messages_come_before_the_end),
                            UNIT_TEST(a_dropped_peer_gets_the_reason_and_is_heard_no_more),
                            UNIT_TEST(the_descriptor_stays_readable_whatever_else_is_called),
                            UNIT_TEST(a_killed_peer_is_gone_without_the_timeout),
                            UNIT_TEST(a_stopped_peer_is_gone_and_comes_back_as_another),
                            UNIT_TEST(being_busy_is_not_silence),
                            UNIT_TEST(a_process_outwaits_a_busy_server),
                            UNIT_TEST(a_process_finds_a_restarted_server),
                            UNIT_TEST(a_waiting_process_follows_a_new_join_file),
                            UNIT_TEST(a_server_holds_a_hundred_processes_and_more),
                            UNIT_TEST(a_malformed_message_costs_only_its_sender),
                            UNIT_TEST(what_waits_for_a_peer_or_from_it_is_bounded),
                            CU_TEST_INFO_NULL};
