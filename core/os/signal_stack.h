/* A second stack for a thread, on which a crash handler can run after the first has overflowed. */
#pragma once

#include <signal.h>
#include <stddef.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED 1
#elif defined(__has_feature)
#define SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#else
#define SANITIZED 0
#endif

struct signal_stack {
    _Alignas(64) char bytes[64 << 10];
};

/* `stack` must last until the calling thread ends, and may be a local of its first function. A sanitizer
 * installs its own. */
static inline void signal_stack_install(struct signal_stack *stack) {
    stack_t present;
    if (!SANITIZED && sigaltstack(NULL, &present) == 0 && present.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = stack->bytes, .ss_size = sizeof stack->bytes}, NULL);
}
