/* Recording errors. */
#include "core/base/failure.h"

#include <stdio.h>

void failure_record_list(failure *error, int status, const char *format, va_list arguments) {
    if (error->status != STATUS_DONE)
        return;
    error->status = status;
    vsnprintf(error->message, sizeof error->message, format, arguments);
}

void failure_record(failure *error, int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    failure_record_list(error, status, format, arguments);
    va_end(arguments);
}
