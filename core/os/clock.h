/* Real time. */
#pragma once

#include <stdbool.h>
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

/* The CPU time that the calling thread has used. */
static inline double clock_thread_cpu(void) {
    return clock_read(CLOCK_THREAD_CPUTIME_ID);
}

/* Writes the date and time as "2025-01-31 12:00:00 UTC". False if that does not fit. */
static inline bool clock_date_text(char *text, size_t size) {
    const time_t moment = time(NULL);
    struct tm utc;
    return gmtime_r(&moment, &utc) && strftime(text, size, "%F %T UTC", &utc) > 0;
}

/* Returns early if a signal handler runs. */
static inline void clock_sleep(double seconds) {
    const time_t whole = (time_t)seconds;
    nanosleep(&(struct timespec){whole, (long)((seconds - (double)whole) * 1e9)}, NULL);
}
