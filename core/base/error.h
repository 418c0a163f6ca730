/* The one way to report an error: fill in a `struct error` and return false. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* In a function whose parameters end with `format, ...`: formats those into the array `text`. */
#define FORMAT_ARGUMENTS(text, format)                                                                       \
    va_list arguments;                                                                                       \
    va_start(arguments, format);                                                                             \
    vsnprintf(text, sizeof(text), format, arguments);                                                        \
    va_end(arguments)

/* Formats onto the end of the string in the array `text`, as far as it fits. */
#define APPEND(text, ...) snprintf((text) + strlen(text), sizeof(text) - strlen(text), __VA_ARGS__)

/* The program's exit statuses. */
enum {
    STATUS_DONE = 0,
    STATUS_FAILED = 1,
    STATUS_BAD_INPUT = 2
};

/* Zero-initialize it. The first error recorded stands. */
struct error {
    int status; /* STATUS_DONE while there is no error */
    char message[2048];
};

void error_record(struct error *error, int status, const char *format, ...) PRINTF_LIKE(3, 4);
void error_record_va(struct error *error, int status, const char *format, va_list arguments)
    PRINTF_LIKE(3, 0);

/* `fail` records a failure of the run, and `refuse` records bad input. Both are false, and are macros so that
 * static analysis can see that. */
#define fail(error, ...) (error_record(error, STATUS_FAILED, __VA_ARGS__), error_false())
#define refuse(error, ...) (error_record(error, STATUS_BAD_INPUT, __VA_ARGS__), error_false())

static inline bool error_false(void) {
    return false;
}

/* Returns whether `from` holds no error. If it holds one, that is copied to `error`. */
static inline bool error_propagate(struct error *error, const struct error *from) {
    if (from->status != STATUS_DONE)
        error_record(error, from->status, "%s", from->message);
    return from->status == STATUS_DONE;
}
