/* Decimal output. */
#include "core/store/digits.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

/* Exactly `width` digits. */
static char *put_digits(char *at, uint64_t number, int width) {
    static const char pairs[] = "00010203040506070809101112131415161718192021222324252627282930313233"
                                "34353637383940414243444546474849505152535455565758596061626364656667"
                                "6869707172737475767778798081828384858687888990919293949596979899";
    int left = width;
    for (; left >= 2; left -= 2, number /= 100)
        memcpy(at + left - 2, pairs + number % 100 * 2, 2);
    if (left)
        *at = (char)('0' + number % 10);
    return at + width;
}

char *put_integer(char *at, uint64_t number) {
    int width = 1;
    for (uint64_t limit = 10; width < 20 && number >= limit; limit *= 10)
        width++;
    return put_digits(at, number, width);
}

/* Drops the zeros that end a fraction, and the point if nothing else is left of it. */
static char *trim(char *end) {
    while (end[-1] == '0')
        end--;
    return end[-1] == '.' ? end - 1 : end;
}

char *put_seconds(char *at, double seconds) {
    if (!(seconds >= 0 && seconds < 1e9))
        return put_number(at, seconds);
    const uint64_t nanoseconds = (uint64_t)(seconds * 1e9 + 0.5); /* NOLINT(bugprone-incorrect-roundings) */
    at = put_integer(at, nanoseconds / 1000000000);
    *at++ = '.';
    return trim(put_digits(at, nanoseconds % 1000000000, 9));
}

char *put_number(char *at, double number) {
    if (!isfinite(number))
        return at;
    if (number == 0)
        return put_integer(at, 0);
    const double size = fabs(number);
    if (size < 1e-34 || size >= 1e8)
        return at + snprintf(at, 32, "%.9g", number);
    if (number < 0)
        *at++ = '-';
    /* Scale by 10^shift, to nine digits before the point. */
    int shift = size < 1e-13 ? 21 : 0;
    const double raised = size * powers[shift];
    int more = 1;
    while (raised * powers[more] < 99999999.95)
        more++;
    shift += more;
    const uint64_t digits =
        (uint64_t)(raised * powers[more] + 0.5); /* NOLINT(bugprone-incorrect-roundings) */
    const int decimals = shift <= 12 ? shift : 8;
    at = put_integer(at, digits / (uint64_t)powers[decimals]);
    *at++ = '.';
    at = trim(put_digits(at, digits % (uint64_t)powers[decimals], decimals));
    if (decimals == shift)
        return at;
    *at++ = 'e';
    *at++ = '-';
    return put_digits(at, (uint64_t)(shift - decimals), 2);
}
