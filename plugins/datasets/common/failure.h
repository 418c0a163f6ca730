/* How the bundled datasets report an error: tell the host, and return false. */
#ifndef DATASETS_COMMON_FAILURE_H
#define DATASETS_COMMON_FAILURE_H

#include <inttypes.h>
#include <sspfw/dataset.h>
#include <stdbool.h>

/* Macros, so that static analysis sees that they are false. */
#define refuse(host, ...) ((host)->fail(host, __VA_ARGS__), refused())
#define refuse_option(host, name, ...) ((host)->fail_at(host, sspfw_get(host, name), __VA_ARGS__), refused())

static inline bool refused(void) {
    return false;
}

static inline int32_t status_of(bool succeeded) {
    return succeeded ? SSPFW_OK : SSPFW_FAILED;
}

/* The ending of a counted noun. */
static inline const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

#endif
