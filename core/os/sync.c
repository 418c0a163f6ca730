/* The lock and the condition variable, on Linux's futex. */
#include "core/os/sync.h"

#include <limits.h>
#include <linux/futex.h>
#include <math.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/os/clock.h"

enum {
    FREE,
    HELD,
    CONTESTED /* held, and a thread may be asleep on it */
};
static const unsigned eager_spins = 8, spins_per_clock_read = 64;
static const double longest_spin = 200e-6; /* seconds */

static void futex(atomic_uint *word, int operation, unsigned value, const struct timespec *timeout) {
    syscall(SYS_futex, word, operation | FUTEX_PRIVATE_FLAG, value, timeout, NULL, 0);
}

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/* Whether to spin once more. The clock is read only now and then, and not at all in a short wait. */
static bool keep_spinning(unsigned spins, double seconds, double *until) {
    relax();
    if (spins % spins_per_clock_read != 0)
        return true;
    const double now = clock_now();
    *until = spins == spins_per_clock_read ? now + seconds : *until;
    return now < *until;
}

static bool try_acquire(struct lock *lock) {
    unsigned expected = FREE;
    return atomic_compare_exchange_weak_explicit(&lock->state, &expected, HELD, memory_order_acquire,
                                                 memory_order_relaxed);
}

/* Reading the lock before trying it disturbs the holder less, but costs one more transfer of its cache line.
 * So the first few spins try it at once. */
void lock_acquire(struct lock *lock) {
    if (try_acquire(lock))
        return;
    double until = 0;
    for (unsigned spins = 1; keep_spinning(spins, longest_spin, &until); spins++)
        if ((spins <= eager_spins || atomic_load_explicit(&lock->state, memory_order_relaxed) == FREE) &&
            try_acquire(lock))
            return;
    while (atomic_exchange_explicit(&lock->state, CONTESTED, memory_order_acquire) != FREE)
        futex(&lock->state, FUTEX_WAIT, CONTESTED, NULL);
}

void lock_release(struct lock *lock) {
    if (atomic_exchange_explicit(&lock->state, FREE, memory_order_release) == CONTESTED)
        futex(&lock->state, FUTEX_WAKE, 1, NULL);
}

void condition_wait(struct condition *condition, unsigned seen, double seconds, bool spin) {
    double until = 0;
    for (unsigned spins = 1; spin && keep_spinning(spins, fmin(seconds, longest_spin), &until); spins++)
        if (condition_sequence(condition) != seen)
            return;
    seconds = fmin(spin ? seconds - longest_spin : seconds, 3600);
    if (seconds <= 0)
        return;
    const struct timespec timeout = {(time_t)seconds, (long)((seconds - floor(seconds)) * 1e9)};
    condition->sleepers++;
    futex(&condition->sequence, FUTEX_WAIT, seen, &timeout);
    condition->sleepers--;
}

void condition_signal(struct condition *condition, bool broadcast) {
    condition->sequence++;
    if (condition->sleepers > 0)
        futex(&condition->sequence, FUTEX_WAKE, broadcast ? INT_MAX : 1, NULL);
}

void pause_between_polls(double idle, double longest) {
    const double yield_seconds = 1e-3, longest_sleep = 2e-3;
    if (idle < yield_seconds || longest <= 0) {
        sched_yield();
        return;
    }
    clock_sleep(fmin(fmin(idle / 16, longest_sleep), longest));
}
