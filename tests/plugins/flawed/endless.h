/* The mistake that every flawed plugin can make: a call that never returns. */
#pragma once

#include <string.h>

/* Loops for ever if `flaw` is "endless_" followed by the name of this `call`. */
static inline void loop_if_flawed(const char *flaw, const char *call) {
    const size_t prefix = strlen("endless_");
    const volatile int looping = strncmp(flaw, "endless_", prefix) == 0 && strcmp(flaw + prefix, call) == 0;
    while (looping)
        continue;
}
