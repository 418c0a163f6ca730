/* The signal handler. */
#include "core/os/interrupt.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <time.h>

static atomic_int caught;
static atomic_llong caught_at; /* in milliseconds */

/* One Ctrl-C often arrives twice, at the process and at its group. So only one that comes a second later
 * counts as a second Ctrl-C. */
static void record_signal(int number) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const long long milliseconds = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    if (!caught) {
        caught_at = milliseconds;
        caught = number;
    } else if (number == SIGINT && milliseconds - caught_at >= 1000) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

void interrupt_catch(void) {
    const struct sigaction action = {.sa_handler = record_signal, .sa_flags = SA_RESTART};
    static const int stops[] = {SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGHUP};
    for (size_t i = 0; i < sizeof stops / sizeof *stops; i++) {
        struct sigaction present;
        const bool under_nohup =
            stops[i] == SIGHUP && sigaction(SIGHUP, NULL, &present) == 0 && present.sa_handler == SIG_IGN;
        if (!under_nohup)
            sigaction(stops[i], &action, NULL);
    }
}

void interrupt_relay(int number) {
    if (!caught)
        record_signal(number);
}

int interrupt_signal(void) {
    return atomic_load_explicit(&caught, memory_order_relaxed);
}
