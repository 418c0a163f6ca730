/* Keys, join files and addresses: who gets in, and what the others are told. */
#include <arpa/inet.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/net/fixture.h"

#define SERVER_KEY "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"
#define PROCESS_KEY "fffefdfcfbfaf9f8f7f6f5f4f3f2f1f0efeeedecebeae9e8e7e6e5e4e3e2e1e0"
#define JOIN_TEXT(end)                                                                                       \
    "sspfw-join-file 1" end "address head-1.example:5555" end "server_public_key " SERVER_KEY end            \
    "process_secret_key " PROCESS_KEY

static void expect_sample(const char *bytes, size_t size) {
    struct key_file keys;
    CU_ASSERT_PTR_NULL_FATAL(key_file_decode(&keys, KEYS_TO_JOIN, bytes, size));
    CU_ASSERT(strcmp(keys.address.host, "head-1.example") == 0 && keys.address.port == 5555);
    for (int i = 0; i < KEY_BYTES; i++)
        CU_ASSERT(keys.server_key[i] == i && keys.process_key[i] == 255 - i);
}

static void join_files_read_as_people_copy_them(void) {
    const char *const copies[] = {JOIN_TEXT("\n") "\n",         JOIN_TEXT("\n"),
                                  JOIN_TEXT("\r\n") "\r\n\r\n", JOIN_TEXT(" "),
                                  "\n    " JOIN_TEXT(" \n\t"),  "\xef\xbb\xbf" JOIN_TEXT("\r\n")};
    for (size_t i = 0; i < sizeof copies / sizeof *copies; i++)
        expect_sample(copies[i], strlen(copies[i]));
    expect_sample((const char *)u"\uFEFF" JOIN_TEXT("\r\n"), sizeof(u"\uFEFF" JOIN_TEXT("\r\n")) - 2);
}

static void damaged_join_files_are_refused(void) {
    struct key_file keys;
    const char whole[] = JOIN_TEXT("\n");
    for (size_t size = 0; size < strlen(whole); size++)
        CU_ASSERT_PTR_NOT_NULL(key_file_decode(&keys, KEYS_TO_JOIN, whole, size));
    const char *const cases[][2] = {{"sspfw-join-file 2\naddress a:1", "another release"},
                                    {"sspfw-server-keys 1\n", "server's own keys"},
                                    {"c3NwZnctam9pbi1maWxlIDEK", "does not start"},
                                    {"sspfw-join-file 1\naddress a:0", "second line"},
                                    {JOIN_TEXT("\n") "0", "fourth line"},
                                    {JOIN_TEXT("\n") "\n" JOIN_TEXT("\n"), "goes on"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *fault = key_file_decode(&keys, KEYS_TO_JOIN, cases[i][0], strlen(cases[i][0]));
        CU_ASSERT(fault && strstr(fault, cases[i][1]));
    }
}

static void addresses_are_a_host_and_a_port(void) {
    struct address address;
    CU_ASSERT(address_parse(&address, "[::1]:65535") && strcmp(address.host, "[::1]") == 0 &&
              address.port == 65535);
    const char *const wrong[] = {
        "",      "5555", ":5555",  "a:",    "a:65536", "a:-1",      "a:1x",
        "::1:5", "[]:5", "[::1:5", "a;b:1", "*:1",     "tcp://a:1", "a:99999999999999999999999"};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        CU_ASSERT_FALSE(address_parse(&address, wrong[i]));
}

static void key_files_are_private_and_last_across_a_resume(void) {
    struct fixture fixture;
    struct stat status;
    fixture_init(&fixture, true, PATIENCE);
    const mode_t mask = umask(0);
    fixture_listen(&fixture);
    umask(mask);
    CU_ASSERT(stat(fixture.joining.join_file, &status) == 0 && (status.st_mode & 0777) == 0600);
    CU_ASSERT(fstatat(fixture.folder.descriptor, SERVER_KEY_FILE, &status, 0) == 0 &&
              (status.st_mode & 0777) == 0600);
    const struct key_file first = fixture_keys(&fixture, KEYS_TO_JOIN),
                          own = fixture_keys(&fixture, KEYS_TO_SERVE);
    CU_ASSERT_STRING_EQUAL(first.address.host, "127.0.0.1");
    CU_ASSERT_PTR_NULL(memmem(&first, sizeof first, own.server_key, KEY_BYTES));

    struct error error = {0};
    fixture.options.resume = true;
    CU_ASSERT(!listener_open(&fixture.folder, &fixture.options, &error) && strstr(error.message, "in use"));
    for (int resume = 1; resume >= 0; resume--) {
        listener_close(fixture.listener, 0);
        unlink(fixture.joining.join_file);
        fixture.options.resume = resume;
        fixture_listen(&fixture);
        const struct key_file again = fixture_keys(&fixture, KEYS_TO_JOIN);
        CU_ASSERT(!resume || again.address.port == first.address.port);
        CU_ASSERT_EQUAL(memcmp(again.server_key, first.server_key, KEY_BYTES) == 0, resume);
        CU_ASSERT_EQUAL(memcmp(again.process_key, first.process_key, KEY_BYTES) == 0, resume);
    }
    fixture_free(&fixture);
}

static void the_join_file_has_the_address_that_was_asked_for(void) {
    struct fixture fixture;
    struct error error = {0};
    uint64_t peer = 0;
    fixture_init(&fixture, true, PATIENCE);
    fixture.options.listen = "5555";
    CU_ASSERT(!listener_open(&fixture.folder, &fixture.options, &error) &&
              strstr(error.message, "HOST:PORT"));
    fixture.options.listen = "localhost:0";
    fixture_listen(&fixture);
    const struct key_file named = fixture_keys(&fixture, KEYS_TO_JOIN);
    CU_ASSERT_STRING_EQUAL(named.address.host, "localhost");
    connection_close(expect_joining(&fixture, &peer), 0);
    listener_close(fixture.listener, 0);
    fixture.options.resume = true;
    fixture.options.advertise = "service.example:0";
    fixture_listen(&fixture);
    const struct key_file advertised = fixture_keys(&fixture, KEYS_TO_JOIN);
    CU_ASSERT(strcmp(advertised.address.host, "service.example") == 0 &&
              advertised.address.port == named.address.port);
    fixture_free(&fixture);
}

/* No message may have any part of a key. */
static void expect_refusal(struct fixture *fixture, const struct key_file *keys, int status,
                           const char *words) {
    struct error error = {0};
    uint64_t peer = 0;
    char key[2 * KEY_BYTES + 1];
    fixture->joining.join_file = fixture_write_join_file(fixture, "copy.key", keys);
    CU_ASSERT(!try_joining(fixture, &peer, &error) && peer == 0);
    if (!strstr(error.message, words))
        puts(error.message);
    CU_ASSERT(error.status == status && strstr(error.message, words));
    hex_encode(key, keys->process_key, 4);
    CU_ASSERT_PTR_NULL(strstr(error.message, key));
}

static void a_wrong_key_and_a_false_server_are_named(void) {
    for (int encrypt = 1; encrypt >= 0; encrypt--) {
        struct fixture fixture, other_run;
        fixture_init(&other_run, encrypt, PATIENCE);
        fixture_listen(&other_run);
        struct key_file others = fixture_keys(&other_run, KEYS_TO_JOIN);
        fixture_free(&other_run);
        fixture_init(&fixture, encrypt, PATIENCE);
        fixture_listen(&fixture);
        struct key_file keys = fixture_keys(&fixture, KEYS_TO_JOIN);
        others.address = keys.address;
        expect_refusal(&fixture, &others, STATUS_BAD_INPUT, "is not the one that wrote");
        keys.process_key[5] ^= 1;
        expect_refusal(&fixture, &keys, STATUS_BAD_INPUT, "refuses the key");
        fixture_free(&fixture);
    }
}

static void expect_no_welcome(struct fixture *fixture, uint16_t port, const char *password) {
    uint64_t peer = 0;
    void *socket = raw_socket(fixture, ZMQ_DEALER);
    if (password)
        raw_set_password(socket, password);
    raw_connect(socket, port);
    CU_ASSERT(!raw_greet(fixture, socket, 0.15, &(struct welcome){0}, &peer) && peer == 0);
    zmq_close(socket);
}

static int tcp_socket(uint16_t *port) {
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(*port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int descriptor = socket(AF_INET, SOCK_STREAM, 0);
    if (*port) {
        CU_ASSERT_EQUAL(connect(descriptor, (struct sockaddr *)&address, sizeof address), 0);
    } else {
        CU_ASSERT(bind(descriptor, (struct sockaddr *)&address, sizeof address) == 0 &&
                  getsockname(descriptor, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0);
    }
    *port = ntohs(address.sin_port);
    return descriptor;
}

/* The server must hang up well before the handshake's timeout. */
static void expect_hang_up(uint16_t port, const void *bytes, size_t size) {
    char reply[256];
    struct pollfd stranger = {.fd = tcp_socket(&port), .events = POLLIN};
    CU_ASSERT_EQUAL(send(stranger.fd, bytes, size, MSG_NOSIGNAL), (ssize_t)size);
    while (poll(&stranger, 1, PATIENCE * 1000 / 4) == 1 && recv(stranger.fd, reply, sizeof reply, 0) > 0)
        continue;
    CU_ASSERT_NOT_EQUAL(stranger.revents, 0);
    close(stranger.fd);
}

/* A frame of the first version of ZeroMQ's protocol, which has no security; and the greeting of the third,
 * with a command of 1 GB announced. */
static void expect_strangers_out(struct fixture *fixture, uint16_t port, const char *mechanism) {
    unsigned char greeting[64 + 9] = {0xff, [9] = 0x7f, 3, 1, [64] = 0x06, [69] = 0x40};
    memcpy(greeting + 12, mechanism, strlen(mechanism) + 1);
    expect_hang_up(port, greeting, sizeof greeting);
    expect_hang_up(port, "\1\0\x17\0" HELLO_FRAME, 4 + strlen(HELLO_FRAME));
    expect_no_welcome(fixture, port, NULL);
    expect_no_welcome(fixture, port, "");
    expect_no_welcome(fixture, port, "0123456789abcdef0123456789abcdef");
}

static void nobody_gets_in_without_the_key(void) {
    for (int encrypt = 1; encrypt >= 0; encrypt--) {
        struct fixture fixture;
        struct welcome first = {0}, second = {0};
        uint64_t peer = 0;
        fixture_init(&fixture, encrypt, PATIENCE);
        fixture_listen(&fixture);
        expect_strangers_out(&fixture, listener_address(fixture.listener)->port, "CURVE");
        void *holder = raw_join_first_port(&fixture, &first, &peer);
        CU_ASSERT_EQUAL(peer, encrypt ? 1 : 0);
        if (!encrypt) {
            expect_strangers_out(&fixture, first.plain_port, "PLAIN");
            void *plain = raw_socket(&fixture, ZMQ_DEALER);
            raw_set_password(plain, first.password);
            raw_connect(plain, first.plain_port);
            CU_ASSERT(raw_greet(&fixture, plain, PATIENCE, &second, &peer) && peer == 1);
            expect_no_welcome(&fixture, first.plain_port, first.password);
            zmq_close(plain);
        }
        zmq_close(holder);
        fixture_free(&fixture);
    }
}

static uint16_t bind_free_port(void *socket) {
    char endpoint[64] = "";
    unsigned port = 0;
    zmq_bind(socket, "tcp://127.0.0.1:0");
    zmq_getsockopt(socket, ZMQ_LAST_ENDPOINT, endpoint, &(size_t){sizeof endpoint});
    return sscanf(endpoint, "tcp://127.0.0.1:%u", &port) == 1 ? (uint16_t)port : 0;
}

/* Its first port has the real key. Its second admits anyone, and knows no proof. */
static bool serve_with_a_false_second_port(struct fixture *fixture) {
    struct key_file keys = fixture_keys(fixture, KEYS_TO_JOIN);
    void *routers[] = {raw_socket(fixture, ZMQ_ROUTER), raw_socket(fixture, ZMQ_ROUTER)};
    void *authenticator = raw_socket(fixture, ZMQ_REP);
    zmq_bind(authenticator, "inproc://zeromq.zap.01");
    zmq_setsockopt(routers[0], ZMQ_CURVE_SERVER, &(int){1}, sizeof(int));
    zmq_setsockopt(routers[0], ZMQ_CURVE_SECRETKEY, fixture_keys(fixture, KEYS_TO_SERVE).server_key,
                   KEY_BYTES);
    zmq_setsockopt(routers[1], ZMQ_PLAIN_SERVER, &(int){1}, sizeof(int));
    const struct welcome welcomes[] = {{bind_free_port(routers[1]), "password", "proof"},
                                       {.proof = "a guess"}};
    keys.address.port = bind_free_port(routers[0]);
    fixture_write_join_file(fixture, "false.key", &keys);
    for (char frame[256];; clock_sleep(0.002)) {
        while (zmq_recv(authenticator, frame, sizeof frame, ZMQ_DONTWAIT) >= 0)
            continue;
        const char *const admitted[] = {"1.0", "1", "200", "", "", ""};
        for (int i = 0; i < 6; i++)
            zmq_send(authenticator, admitted[i], strlen(admitted[i]), i < 5 ? ZMQ_SNDMORE : 0);
        for (int i = 0; i < 2; i++) {
            const int size = zmq_recv(routers[i], frame, sizeof frame, ZMQ_DONTWAIT);
            if (size < 0)
                continue;
            zmq_recv(routers[i], NULL, 0, 0);
            zmq_send(routers[i], frame, (size_t)size, ZMQ_SNDMORE);
            zmq_send(routers[i], &welcomes[i], sizeof *welcomes, 0);
        }
    }
    return false;
}

static void a_false_second_port_is_named(void) {
    struct fixture fixture;
    struct error error = {0};
    fixture_init(&fixture, false, PATIENCE);
    fixture_listen(&fixture);
    listener_close(fixture.listener, 0);
    fixture.listener = NULL;
    const pid_t server = start_child(&fixture, serve_with_a_false_second_port);
    fixture.joining.join_file = folder_file(&fixture.folder, "false.key").path;
    CU_ASSERT(!connection_open(&fixture.joining, &error) && strstr(error.message, "is not the server"));
    kill_child(server);
    fixture_free(&fixture);
}

static int tunnel = -1;

static bool hang_up_on_everyone(struct fixture *fixture) {
    (void)fixture;
    while (close(accept(tunnel, NULL, NULL)) == 0)
        continue;
    return false;
}

static void a_process_gives_up_and_says_what_it_waited_for(void) {
    struct fixture fixture;
    struct error error = {0};
    struct key_file keys = {.address = {.host = "127.0.0.1"}, .server_key = {9}, .process_key = {1, 2, 3, 4}};
    fixture_init(&fixture, true, PATIENCE);
    fixture.joining.give_up_after = 0.3;
    CU_ASSERT(!connection_open(&fixture.joining, &error) && error.status == STATUS_FAILED);
    CU_ASSERT(strstr(error.message, "there is no join file") && strstr(error.message, "gave up after 0.3 s"));
    tunnel = tcp_socket(&keys.address.port);
    expect_refusal(&fixture, &keys, STATUS_FAILED, "no server answers at 127.0.0.1:");

    /* A tunnel to a server that is down is no false server. */
    listen(tunnel, 16);
    const pid_t child = start_child(&fixture, hang_up_on_everyone);
    fixture.joining.give_up_after = 1.5;
    expect_refusal(&fixture, &keys, STATUS_FAILED, "gave up after 1.5 s");
    kill_child(child);
    close(tunnel);
    fixture_free(&fixture);
}

CU_TestInfo unit_tests[] = {UNIT_TEST(join_files_read_as_people_copy_them),
                            UNIT_TEST(damaged_join_files_are_refused),
                            UNIT_TEST(addresses_are_a_host_and_a_port),
                            UNIT_TEST(key_files_are_private_and_last_across_a_resume),
                            UNIT_TEST(the_join_file_has_the_address_that_was_asked_for),
                            UNIT_TEST(a_wrong_key_and_a_false_server_are_named),
                            UNIT_TEST(nobody_gets_in_without_the_key),
                            UNIT_TEST(a_false_second_port_is_named),
                            UNIT_TEST(a_process_gives_up_and_says_what_it_waited_for),
                            CU_TEST_INFO_NULL};
