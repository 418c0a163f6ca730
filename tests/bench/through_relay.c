/* For LD_PRELOAD: makes a process's TCP connections to loopback go through the relay of slow_link.py, whose
 * port is in $RELAY_PORT. The first two bytes tell the relay which port was meant. */
#include <fcntl.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* It has the symbol of `connect`, and a name of its own because glibc declares that with a union. */
__attribute__((visibility("default"))) int connect_by_relay(int descriptor, const struct sockaddr *address,
                                                            socklen_t size) __asm__("connect");

int connect_by_relay(int descriptor, const struct sockaddr *address, socklen_t size) {
    const char *relay_port = getenv("RELAY_PORT");
    struct sockaddr_in relay = {0};
    if (address->sa_family == AF_INET)
        memcpy(&relay, address, sizeof relay);
    if (!relay_port || relay.sin_addr.s_addr != htonl(INADDR_LOOPBACK))
        return (int)syscall(SYS_connect, descriptor, address, size);
    const in_port_t port = relay.sin_port;
    relay.sin_port = htons((uint16_t)strtoul(relay_port, NULL, 10));
    const int flags = fcntl(descriptor, F_GETFL);
    fcntl(descriptor, F_SETFL, flags & ~O_NONBLOCK);
    const int connected = syscall(SYS_connect, descriptor, &relay, sizeof relay) == 0 &&
                          write(descriptor, &port, sizeof port) == sizeof port;
    fcntl(descriptor, F_SETFL, flags);
    return connected ? 0 : -1;
}
