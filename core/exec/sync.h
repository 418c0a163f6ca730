/* A lock and a bell that spin before they sleep. An exchange with a small model takes a tenth of a
 * microsecond, and going to sleep and waking takes fifty. Start both as {0}. */
#ifndef CORE_EXEC_SYNC_H
#define CORE_EXEC_SYNC_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct lock {
    _Alignas(64) atomic_uint state;
};

void lock_take(struct lock *guard);
void lock_release(struct lock *guard);

struct bell {
    _Alignas(64) atomic_uint rings;
    atomic_uint sleepers;
};

/* To miss no ring: read the count, check what you wait for, then wait with that count. */
static inline unsigned bell_count(struct bell *signal) {
    return atomic_load(&signal->rings);
}

/* Returns after a ring, after `seconds`, or early for no reason. */
void bell_wait(struct bell *signal, unsigned count, double seconds, bool spin);

void bell_ring(struct bell *signal, bool everyone);

/* A large transfer moves only while both ends poll, so they do not sleep until it has taken this many
 * seconds. */
#define TRANSFER_PATIENCE 0.05

/* For what can only be polled. It gives way to other processes at first, and then sleeps for a growing share
 * of the time `idle` so far, though never over `longest`. So an idle rank costs little, and a busy one loses
 * little. */
void pause_between_polls(double idle, double longest);

#endif
