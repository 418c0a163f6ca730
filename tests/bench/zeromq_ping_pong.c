/* Two processes send floats there and back over ZeroMQ on loopback, and do nothing else:
 * zeromq_ping_pong FLOATS SECONDS plain|curve. Prints JSON. */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zmq.h>

#include "core/os/clock.h"

enum {
    WARM_UP_TRIPS = 10,
    KEY_TEXT_BYTES = 41,
    ENDPOINT_BYTES = 64,
    TIMEOUT_MS = 60000
};

static char server_public[KEY_TEXT_BYTES], server_secret[KEY_TEXT_BYTES];

static void check(bool ok) {
    if (ok)
        return;
    perror("zeromq_ping_pong");
    exit(1);
}

static void *open_socket(int type) {
    void *socket = zmq_socket(zmq_ctx_new(), type);
    check(socket && zmq_setsockopt(socket, ZMQ_RCVTIMEO, &(int){TIMEOUT_MS}, sizeof(int)) == 0);
    return socket;
}

static void round_trip(void *dealer, char *values, size_t size) {
    check(zmq_send(dealer, values, size, 0) == (int)size &&
          zmq_recv(dealer, values + size, size, 0) == (int)size);
}

static void ping(char *values, size_t size, bool curve, int from_server, double seconds) {
    char endpoint[ENDPOINT_BYTES], public_key[KEY_TEXT_BYTES], secret_key[KEY_TEXT_BYTES];
    void *dealer = open_socket(ZMQ_DEALER);
    check(!curve || (zmq_curve_keypair(public_key, secret_key) == 0 &&
                     zmq_setsockopt(dealer, ZMQ_CURVE_PUBLICKEY, public_key, KEY_TEXT_BYTES) == 0 &&
                     zmq_setsockopt(dealer, ZMQ_CURVE_SECRETKEY, secret_key, KEY_TEXT_BYTES) == 0 &&
                     zmq_setsockopt(dealer, ZMQ_CURVE_SERVERKEY, server_public, KEY_TEXT_BYTES) == 0));
    check(read(from_server, endpoint, sizeof endpoint) == sizeof endpoint &&
          zmq_connect(dealer, endpoint) == 0);
    for (int i = 0; i < WARM_UP_TRIPS; i++)
        round_trip(dealer, values, size);
    const double start = clock_now();
    long trips = 0;
    for (; trips == 0 || clock_now() - start < seconds; trips++)
        round_trip(dealer, values, size);
    printf("{\"steps_per_second\": %g}\n", (double)trips / (clock_now() - start));
    check(zmq_send(dealer, "", 0, 0) == 0);
}

/* Ends at an empty message. */
static void pong(char *values, size_t size, bool curve, int to_client) {
    char endpoint[ENDPOINT_BYTES] = "", route[256];
    void *router = open_socket(ZMQ_ROUTER);
    check(!curve || (zmq_setsockopt(router, ZMQ_CURVE_SERVER, &(int){1}, sizeof(int)) == 0 &&
                     zmq_setsockopt(router, ZMQ_CURVE_SECRETKEY, server_secret, KEY_TEXT_BYTES) == 0));
    check(zmq_bind(router, "tcp://127.0.0.1:0") == 0 &&
          zmq_getsockopt(router, ZMQ_LAST_ENDPOINT, endpoint, &(size_t){sizeof endpoint}) == 0 &&
          write(to_client, endpoint, sizeof endpoint) == sizeof endpoint);
    for (;;) {
        const int route_size = zmq_recv(router, route, sizeof route, 0);
        check(route_size > 0);
        if (zmq_recv(router, values + size, size, 0) == 0)
            return;
        check(zmq_send(router, route, (size_t)route_size, ZMQ_SNDMORE) == route_size &&
              zmq_send(router, values, size, 0) == (int)size);
    }
}

int main(int argc, char **argv) {
    const bool curve = argc == 4 && strcmp(argv[3], "curve") == 0;
    const long count = curve || (argc == 4 && strcmp(argv[3], "plain") == 0) ? strtol(argv[1], NULL, 10) : 0;
    float *values =
        count > 0 ? calloc((size_t)count, 2 * sizeof *values) : NULL; /* those out, and those in */
    if (!values) {
        fputs("usage: zeromq_ping_pong FLOATS SECONDS plain|curve\n", stderr);
        return 2;
    }
    for (long i = 0; i < count; i++)
        values[i] = 1;
    int ends[2];
    check(pipe(ends) == 0 && zmq_curve_keypair(server_public, server_secret) == 0);
    const pid_t server = fork();
    check(server >= 0);
    if (server == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pong((char *)values, (size_t)count * sizeof *values, curve, ends[1]);
    } else {
        close(ends[1]);
        ping((char *)values, (size_t)count * sizeof *values, curve, ends[0], strtod(argv[2], NULL));
        waitpid(server, NULL, 0);
    }
    free(values);
    return 0;
}
