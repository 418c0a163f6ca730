/* A parallel loop, and flushing denormals to zero. */
#include "core/os/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

#include "core/os/signal_stack.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

struct tasks {
    void (*task)(void *context, uint64_t index);
    void *context;
    uint64_t count;
    atomic_uint_fast64_t next;
};

static void *run_tasks(void *argument) {
    struct tasks *tasks = argument;
    for (uint64_t index = tasks->next++; index < tasks->count; index = tasks->next++)
        tasks->task(tasks->context, index);
    return NULL;
}

static void *thread_main(void *argument) {
    struct signal_stack stack;
    signal_stack_install(&stack);
    return run_tasks(argument);
}

void parallel_run(uint32_t threads, uint64_t count, void (*task)(void *context, uint64_t index),
                  void *context) {
    pthread_t helpers[1024];
    struct tasks tasks = {.task = task, .context = context, .count = count};
    uint32_t started = 0;
    while (started + 1 < threads && started + 1 < count && started < sizeof helpers / sizeof *helpers &&
           pthread_create(&helpers[started], NULL, thread_main, &tasks) == 0)
        started++;
    run_tasks(&tasks);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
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
