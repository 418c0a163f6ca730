/* A lock and a condition variable that spin before they sleep: a push to a small model takes a tenth of a
 * microsecond, and going to sleep and waking takes fifty. Zero-initialize both. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct lock {
    _Alignas(64) atomic_uint state;
};

void lock_acquire(struct lock *lock);
void lock_release(struct lock *lock);

struct condition {
    _Alignas(64) atomic_uint sequence;
    atomic_uint sleepers;
};

/* To miss no signal: read the sequence number, check what you wait for, then wait with that number. */
static inline unsigned condition_sequence(struct condition *condition) {
    return atomic_load(&condition->sequence);
}

/* Returns once the sequence number is no longer `seen`, after `seconds`, or early for no reason. */
void condition_wait(struct condition *condition, unsigned seen, double seconds, bool spin);

void condition_signal(struct condition *condition, bool broadcast);

/* A large MPI transfer makes progress only while both ends poll, so neither sleeps for this long. */
#define TRANSFER_BUSY_SECONDS 0.05

/* Pauses in a polling loop that has found nothing for `idle` seconds. It only yields at first, and then
 * sleeps for a fraction of `idle`, never over `longest`. So an idle rank uses little CPU, and a busy one
 * loses little time. */
void pause_between_polls(double idle, double longest);
