/* Numbers with too many digits, or too large an exponent, for number_scan's fast path. */
#include "plugins/datasets/common/number.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_DIGITS = 40
};

const double powers_of_ten[EXACT_POWERS + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

/* strtod gets no decimal point, since which one it expects depends on the locale. */
double number_from_digits(const char *start, const char *end, int64_t exponent) {
    char text[MAX_DIGITS + 32] = "0";
    size_t length = 1;
    for (const char *cursor = start; cursor < end; cursor++) {
        if (*cursor == '.' || (*cursor == '0' && length == 1))
            continue;
        if (length <= MAX_DIGITS)
            text[length++] = *cursor;
        else
            exponent++;
    }
    snprintf(text + length, sizeof text - length, "e%" PRId64, exponent);
    return strtod(text, NULL);
}
