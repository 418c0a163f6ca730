/* Quoting a CSV cell, so that a spreadsheet neither splits it nor runs it as a formula. */
#include "core/base/csv.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static bool is_number(const char *text) {
    char *end = NULL;
    (void)strtod(text, &end);
    return end != text && !*end && !text[strspn(text, "0123456789+-.eE")];
}

void csv_write_text(FILE *stream, const char *text) {
    const char first = text[strspn(text, " \n")];
    const bool formula = first && strchr("=+-@\t\r", first) && !is_number(text);
    /* Semicolons and tabs too, since some spreadsheets split at them, and a formula could follow. */
    if (!formula && *text && !strpbrk(text, "\",;\t\r\n")) {
        fputs(text, stream);
        return;
    }
    fputs(formula ? "\"'" : "\"", stream);
    for (; *text; text++) {
        if (*text == '"')
            putc('"', stream);
        putc(*text, stream);
    }
    putc('"', stream);
}
