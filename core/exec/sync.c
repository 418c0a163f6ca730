/* Both are built on Linux's futex. */
#include "core/exec/sync.h"

#include "core/exec/clock.h"

#include <limits.h>
#include <linux/futex.h>
#include <math.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    FREE,
    HELD,
    CONTESTED
};
enum {
    EAGER_SPINS = 8,
    SPINS_PER_LOOK = 64
};
static const double longest_spin = 200e-6;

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
static bool patient(unsigned spins, double seconds, double *until) {
    relax();
    if (spins % SPINS_PER_LOOK != 0)
        return true;
    const double now = clock_now();
    *until = spins == SPINS_PER_LOOK ? now + seconds : *until;
    return now < *until;
}

static bool try_take(struct lock *guard) {
    unsigned expected = FREE;
    return atomic_compare_exchange_weak_explicit(&guard->state, &expected, HELD, memory_order_acquire,
                                                 memory_order_relaxed);
}

/* Looking before trying spares the holder, but moves the lock's cache line once more. In a short wait that is
 * a loss. */
void lock_take(struct lock *guard) {
    if (try_take(guard))
        return;
    double until = 0;
    for (unsigned spins = 1; patient(spins, longest_spin, &until); spins++)
        if ((spins <= EAGER_SPINS || atomic_load_explicit(&guard->state, memory_order_relaxed) == FREE) &&
            try_take(guard))
            return;
    while (atomic_exchange_explicit(&guard->state, CONTESTED, memory_order_acquire) != FREE)
        futex(&guard->state, FUTEX_WAIT, CONTESTED, NULL);
}

void lock_release(struct lock *guard) {
    if (atomic_exchange_explicit(&guard->state, FREE, memory_order_release) == CONTESTED)
        futex(&guard->state, FUTEX_WAKE, 1, NULL);
}

void bell_wait(struct bell *signal, unsigned count, double seconds, bool spin) {
    double until = 0;
    for (unsigned spins = 1; spin && patient(spins, fmin(seconds, longest_spin), &until); spins++)
        if (bell_count(signal) != count)
            return;
    seconds = fmin(spin ? seconds - longest_spin : seconds, 3600);
    if (seconds <= 0)
        return;
    const struct timespec timeout = {(time_t)seconds, (long)((seconds - floor(seconds)) * 1e9)};
    signal->sleepers++;
    futex(&signal->rings, FUTEX_WAIT, count, &timeout);
    signal->sleepers--;
}

void bell_ring(struct bell *signal, bool everyone) {
    signal->rings++;
    if (signal->sleepers > 0)
        futex(&signal->rings, FUTEX_WAKE, everyone ? INT_MAX : 1, NULL);
}

void pause_between_polls(double idle, double longest) {
    const double alert = 1e-3, longest_nap = 2e-3;
    if (idle < alert || longest <= 0) {
        sched_yield();
        return;
    }
    nanosleep(&(struct timespec){.tv_nsec = (long)(1e9 * fmin(fmin(idle / 16, longest_nap), longest))}, NULL);
}
