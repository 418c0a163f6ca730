/* The guard's thread, and its table of connections. */
#include "core/exec/net/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/tcp.h>
#include <math.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/base/minmax.h"
#include "core/os/clock.h"

enum {
    MAX_DESCRIPTORS = 4096,
    RESERVED_DESCRIPTORS = 64, /* for the run's own files */
    HEARTBEAT_BYTES = 128      /* more than a heartbeat and a reply to one take on the network */
};

static const double tick = 0.01;

struct link {
    uint64_t serial;
    bool is_open, is_claimed, has_flooded;
    double close_at;
    uint64_t received;      /* the kernel's count of bytes at the last tick */
    double unread;          /* bytes received less bytes read. It may be negative between ticks */
    struct welcome welcome; /* its password is empty unless a connection to the plain port is expected */
};

static int descriptor_of(uint64_t index) {
    return (int)(index / PORT_KINDS);
}

static uint64_t index_of(int descriptor, enum port_kind port) {
    return (uint64_t)descriptor * PORT_KINDS + port;
}

static void read_monitor(struct guard *guard, enum port_kind port) {
    int descriptor = 0;
    for (enum socket_event event; (event = guard->zeromq->next_event(guard->monitors[port], &descriptor));) {
        if (event != SOCKET_ACCEPTED && event != SOCKET_DISCONNECTED)
            continue;
        const uint64_t index = index_of(descriptor, port);
        guard->links =
            arena_grow(&guard->arena, guard->links, &guard->link_capacity, index + 1, sizeof *guard->links);
        struct link *link = &guard->links[index];
        if (event == SOCKET_ACCEPTED)
            *link = (struct link){.serial = ++guard->serial,
                                  .close_at = descriptor < guard->descriptor_limit ? INFINITY : 0};
        link->is_open = event == SOCKET_ACCEPTED;
        if (link->is_claimed) {
            guard->closures++;
            eventfd_write(guard->wake, 1);
        }
    }
}

static void read_monitors(struct guard *guard) {
    for (enum port_kind port = 0; port < PORT_KINDS && guard->monitors[port]; port++)
        read_monitor(guard, port);
}

/* Returns the proof that goes with a password, which is then used up, or NULL. */
static const char *redeem_password(struct guard *guard, const struct frame *password) {
    for (uint64_t i = 0; password->size == TOKEN_BYTES - 1 && i < guard->link_capacity; i++) {
        struct welcome *welcome = &guard->links[i].welcome;
        if (guard->links[i].is_open && welcome->password[0] &&
            secrets_equal(welcome->password, password->bytes, password->size)) {
            welcome->password[0] = '\0';
            return welcome->proof;
        }
    }
    return NULL;
}

/* The user ID has the newest serial number, and the proof. A connection that gets this one's descriptor later
 * will have a higher number. */
static const char *authenticate(void *context, bool is_curve, const struct frame *credential) {
    struct guard *guard = context;
    read_monitors(guard);
    const char *proof = is_curve ? "" : redeem_password(guard, credential);
    if (!proof || (is_curve && (credential->size != KEY_BYTES ||
                                !secrets_equal(credential->bytes, guard->process_public_key, KEY_BYTES))))
        return NULL;
    snprintf(guard->user_id, sizeof guard->user_id, "%" PRIu64 " %s", guard->serial, proof);
    return guard->user_id;
}

static struct link *find_link(struct guard *guard, struct link_id id) {
    return guard->links[id.index].serial == id.serial ? &guard->links[id.index] : NULL;
}

/* ZeroMQ may close a descriptor at any moment, and anything may get its number. But it tells the monitor
 * first, so a duplicate is of the right connection if the monitor has said nothing by then. */
static void shut_down(struct guard *guard, uint64_t index) {
    const struct link_id id = {index, guard->links[index].serial};
    if (dup3(descriptor_of(index), guard->spare, O_CLOEXEC) < 0)
        return;
    read_monitors(guard);
    const struct link *link = find_link(guard, id);
    if (link && link->is_open)
        shutdown(guard->spare, SHUT_RDWR);
    dup3(guard->wake, guard->spare, O_CLOEXEC);
}

/* ZeroMQ bounds neither the parts of a message nor, with no high-water mark, the messages. The kernel's count
 * of bytes covers both. */
static void check_links(struct guard *guard, double now, double elapsed) {
    const double heartbeats = HEARTBEAT_BYTES * elapsed / heartbeat_interval_for(guard->timeout);
    for (uint64_t i = 0; i < guard->link_capacity; i++) {
        struct link *link = &guard->links[i];
        struct tcp_info info = {0};
        if (!link->is_open ||
            getsockopt(descriptor_of(i), IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) != 0)
            continue;
        const double arrived = (double)info.tcpi_bytes_received - (double)link->received;
        link->received = info.tcpi_bytes_received;
        link->unread = fmax(0, link->unread + arrived - heartbeats);
        link->has_flooded = link->has_flooded || link->unread > (double)guard->max_unread_bytes;
        if (link->has_flooded || now >= link->close_at)
            shut_down(guard, i);
    }
}

static void *guard_main(void *argument) {
    struct guard *guard = argument;
    for (double before = clock_now(); !guard->stopping; clock_sleep(tick)) {
        const double now = clock_now();
        lock_acquire(&guard->lock);
        read_monitors(guard);
        while (guard->zeromq->authenticate(guard->authenticator, authenticate, guard))
            continue;
        check_links(guard, now, now - before);
        lock_release(&guard->lock);
        before = now;
    }
    return NULL;
}

bool guard_start(struct guard *guard, struct error *error) {
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    guard->descriptor_limit = (int)min_u64(files.rlim_cur, MAX_DESCRIPTORS) - RESERVED_DESCRIPTORS;
    guard->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    guard->spare = fcntl(guard->wake, F_DUPFD_CLOEXEC, 0);
    const int problem = guard->spare < 0 ? EMFILE : pthread_create(&guard->thread, NULL, guard_main, guard);
    guard->started = problem == 0;
    if (guard->started)
        return true;
    close(guard->wake);
    close(guard->spare);
    return fail(error, "cannot start a thread: %s", strerror(problem));
}

void guard_stop(struct guard *guard) {
    if (!guard->started)
        return;
    guard->stopping = true;
    pthread_join(guard->thread, NULL);
    guard->started = false;
    close(guard->wake);
    close(guard->spare);
    arena_free(&guard->arena);
}

bool guard_claim(struct guard *guard, enum port_kind port, const struct frame *hello, struct link_id *id,
                 struct welcome *welcome) {
    int descriptor = -1;
    char *proof = NULL;
    const uint64_t newest_serial = strtoull(guard->zeromq->origin(hello, &descriptor), &proof, 10);
    if (descriptor < 0 || *proof != ' ')
        return false;
    snprintf(welcome->proof, sizeof welcome->proof, "%s", proof + 1);
    const uint64_t index = index_of(descriptor, port);
    lock_acquire(&guard->lock);
    struct link *link = index < guard->link_capacity ? &guard->links[index] : NULL;
    const bool claims = link && link->is_open && !link->is_claimed && link->serial <= newest_serial &&
                        link->close_at == INFINITY;
    if (claims) {
        link->is_claimed = true;
        *id = (struct link_id){index, link->serial};
    }
    lock_release(&guard->lock);
    return claims;
}

void guard_expect(struct guard *guard, struct link_id id, const struct welcome *welcome) {
    lock_acquire(&guard->lock);
    struct link *link = find_link(guard, id);
    if (link)
        link->welcome = *welcome;
    lock_release(&guard->lock);
}

void guard_count_read(struct guard *guard, struct link_id id, uint64_t bytes) {
    lock_acquire(&guard->lock);
    struct link *link = find_link(guard, id);
    if (link)
        link->unread -= (double)bytes;
    lock_release(&guard->lock);
}

void guard_close_after(struct guard *guard, struct link_id id, double seconds) {
    lock_acquire(&guard->lock);
    struct link *link = find_link(guard, id);
    if (link)
        link->close_at = fmin(link->close_at, clock_now() + seconds);
    lock_release(&guard->lock);
}

const char *guard_closure(struct guard *guard, struct link_id id) {
    lock_acquire(&guard->lock);
    const struct link *link = find_link(guard, id);
    const char *reason = link && link->is_open       ? NULL
                         : link && link->has_flooded ? "it sent more than may wait to be read"
                                                     : "its connection broke or fell silent";
    lock_release(&guard->lock);
    return reason;
}

bool guard_has_open_claims(struct guard *guard) {
    bool found = false;
    lock_acquire(&guard->lock);
    for (uint64_t i = 0; i < guard->link_capacity; i++)
        found = found || (guard->links[i].is_open && guard->links[i].is_claimed);
    lock_release(&guard->lock);
    return found;
}
