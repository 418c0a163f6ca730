/* Recording errors. */
#include "core/base/error.h"

void error_record_va(struct error *error, int status, const char *format, va_list arguments) {
    if (error->status != STATUS_DONE)
        return;
    error->status = status;
    vsnprintf(error->message, sizeof error->message, format, arguments);
}

void error_record(struct error *error, int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_record_va(error, status, format, arguments);
    va_end(arguments);
}
