/* Cores, and short-lived threads. */
#include "core/exec/parallel.h"

#include "core/loader/crash.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

/* cpu.max holds a quota and a period in microseconds, or `max` for no quota. */
static long container_cores(void) {
    char line[64] = "";
    FILE *limits = fopen("/sys/fs/cgroup/cpu.max", "re");
    if (!limits)
        return 0;
    char *rest = fgets(line, sizeof line, limits);
    fclose(limits);
    const long quota = rest ? strtol(line, &rest, 10) : 0;
    const long period = quota > 0 ? strtol(rest, NULL, 10) : 0;
    return period > 0 ? (quota + period - 1) / period : 0;
}

uint32_t cores_available(void) {
    cpu_set_t allowed;
    const long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                           : sysconf(_SC_NPROCESSORS_ONLN);
    const long quota = container_cores();
    return (uint32_t)(cores < 1 ? 1 : quota > 0 && quota < cores ? quota : cores);
}

struct tasks {
    void (*task)(void *context, uint64_t index);
    void *context;
    uint64_t count;
    atomic_uint_fast64_t next;
};

static void *take_tasks(void *shared) {
    struct tasks *work = shared;
    for (uint64_t index = work->next++; index < work->count; index = work->next++)
        work->task(work->context, index);
    return NULL;
}

static void *help(void *shared) {
    struct crash_stack spare;
    crash_watch_thread(&spare);
    return take_tasks(shared);
}

/* If a thread cannot be started, the others do its part. */
static void run_parallel(uint32_t threads, uint64_t count, void (*task)(void *context, uint64_t index),
                         void *context) {
    enum {
        MAX_HELPERS = 1024
    };
    pthread_t helpers[MAX_HELPERS];
    struct tasks work = {.task = task, .context = context, .count = count};
    uint32_t started = 0;
    while (started + 1 < threads && started + 1 < count && started < MAX_HELPERS &&
           pthread_create(&helpers[started], NULL, help, &work) == 0)
        started++;
    take_tasks(&work);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}

struct environment environment_here(void) {
    return (struct environment){.cores = cores_available(), .parallel = run_parallel};
}

void flush_denormals(void) {
#if defined(__x86_64__)
    const unsigned results = 1 << 15, operands = 1 << 6;
    _mm_setcsr(_mm_getcsr() | results | operands);
#elif defined(__aarch64__)
    uint64_t control = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    __asm__ volatile("msr fpcr, %0" : : "r"(control | 1 << 24));
#endif
}
