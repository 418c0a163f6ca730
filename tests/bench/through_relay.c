/* For LD_PRELOAD in all ranks: makes the TCP connections of one rank, which has $RELAYED set, go through the
 * relay of slow_link.py. That is on loopback, at $RELAY_PORT, and the first two bytes tell it which port was
 * meant. Either end may open a connection, so the rank notes its ports as files in $RELAY_FOLDER. */
#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char *note_of(char path[static PATH_MAX], in_port_t port) {
    snprintf(path, PATH_MAX, "%s/%u", getenv("RELAY_FOLDER"), ntohs(port));
    return path;
}

__attribute__((visibility("default"))) int listen_and_note(int descriptor, int backlog) __asm__("listen");

int listen_and_note(int descriptor, int backlog) {
    char path[PATH_MAX];
    struct sockaddr_in address = {0};
    if (getenv("RELAYED") &&
        syscall(SYS_getsockname, descriptor, &address, &(socklen_t){sizeof address}) == 0 &&
        address.sin_family == AF_INET)
        close(creat(note_of(path, address.sin_port), 0600));
    return (int)syscall(SYS_listen, descriptor, backlog);
}

/* It has the symbol of `connect`, and a name of its own because glibc declares that with a union. */
__attribute__((visibility("default"))) int connect_by_relay(int descriptor, const struct sockaddr *address,
                                                            socklen_t size) __asm__("connect");

int connect_by_relay(int descriptor, const struct sockaddr *address, socklen_t size) {
    const char *relay_port = getenv("RELAY_PORT");
    char path[PATH_MAX];
    struct sockaddr_in relay = {0};
    if (address->sa_family == AF_INET)
        memcpy(&relay, address, sizeof relay);
    const in_port_t port = relay.sin_port;
    if (!relay_port || relay.sin_addr.s_addr != htonl(INADDR_LOOPBACK) ||
        (!getenv("RELAYED") && access(note_of(path, port), F_OK) != 0))
        return (int)syscall(SYS_connect, descriptor, address, size);
    relay.sin_port = htons((uint16_t)strtoul(relay_port, NULL, 10));
    const int flags = fcntl(descriptor, F_GETFL);
    fcntl(descriptor, F_SETFL, flags & ~O_NONBLOCK);
    const int connected = syscall(SYS_connect, descriptor, &relay, sizeof relay) == 0 &&
                          write(descriptor, &port, sizeof port) == sizeof port;
    fcntl(descriptor, F_SETFL, flags);
    return connected ? 0 : -1;
}
