/* Short-lived threads for work outside training (loading, hashing, evaluation), and the floating-point mode
 * that threads inherit. */
#pragma once

#include <stdint.h>

/* Runs task(context, i) for each i below `count`, on up to `threads` threads, the caller's included. If a
 * thread cannot be started, the others do its part. */
void parallel_run(uint32_t threads, uint64_t count, void (*task)(void *context, uint64_t index),
                  void *context);

/* Makes this thread, and those that it starts, treat denormal floats as zero. They are many times slower to
 * compute with, and decaying momentum is full of them. */
void flush_denormals(void);
