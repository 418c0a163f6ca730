/* Real time. */
#pragma once

#include <time.h>

static inline double clock_read(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static inline double clock_now(void) {
    return clock_read(CLOCK_MONOTONIC);
}

/* Good to a few milliseconds, and several times cheaper. */
static inline double clock_roughly(void) {
    return clock_read(CLOCK_MONOTONIC_COARSE);
}

/* Returns early if a signal handler runs. */
static inline void clock_sleep(double seconds) {
    const time_t whole = (time_t)seconds;
    nanosleep(&(struct timespec){whole, (long)((seconds - (double)whole) * 1e9)}, NULL);
}
