/* The one way to report an error: fill in a `failure` and return false. */
#ifndef CORE_BASE_FAILURE_H
#define CORE_BASE_FAILURE_H

#include <stdarg.h>
#include <stdbool.h>

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* The program's exit statuses. */
enum {
    STATUS_DONE = 0,
    STATUS_FAILED = 1,
    STATUS_BAD_INPUT = 2
};

/* Start it as {0}. The first error recorded stands. */
typedef struct {
    int status; /* STATUS_DONE while there is no error */
    char message[2048];
} failure;

void failure_record(failure *error, int status, const char *format, ...) PRINTF_LIKE(3, 4);
void failure_record_list(failure *error, int status, const char *format, va_list arguments) PRINTF_LIKE(3, 0);

/* Both record an error and are false. They are macros so that static analysis sees the latter. */
#define fail(error, ...) (failure_record(error, STATUS_FAILED, __VA_ARGS__), failure_result())
#define refuse(error, ...) (failure_record(error, STATUS_BAD_INPUT, __VA_ARGS__), failure_result())

static inline bool failure_result(void) {
    return false;
}

/* Hands on the error in `from`, if there is one, and is then false. */
static inline bool failure_pass(failure *error, const failure *from) {
    if (from->status != STATUS_DONE)
        failure_record(error, from->status, "%s", from->message);
    return from->status == STATUS_DONE;
}

#endif
