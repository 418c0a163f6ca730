/* Decimal numbers in text, whatever the locale. Inline, since parsers spend most of their time here. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* No input or target may be larger, so that sums of them are still finite as floats. */
#define MAX_VALUE 1e30

/* Inputs beyond this make plain SGD unstable at the usual learning rates. */
#define UNSCALED_VALUE 100

enum {
    EXACT_POWERS = 22, /* 10^22 is the last power of ten that a double holds exactly */
    DIGITS_IN_64_BITS = 19
};

extern const double powers_of_ten[EXACT_POWERS + 1];

/* Gives the digits from `start` to `end`, without any point among them, times 10^exponent. */
double number_from_digits(const char *start, const char *end, int64_t exponent);

static inline bool is_digit(char character) {
    return (unsigned char)(character - '0') < 10;
}

static inline const char *scan_digits(const char *cursor, uint64_t *total) {
    uint64_t sum = *total;
    for (; is_digit(*cursor); cursor++)
        sum = sum * 10 + (uint64_t)(*cursor - '0');
    *total = sum;
    return cursor;
}

/* Adds an `e-5` to *exponent, if there is one. */
static inline const char *scan_exponent(const char *cursor, int64_t *exponent) {
    if (*cursor != 'e' && *cursor != 'E')
        return cursor;
    const char *digit = cursor + 1 + (cursor[1] == '-' || cursor[1] == '+');
    if (!is_digit(*digit))
        return cursor;
    int64_t power = 0;
    for (; is_digit(*digit); digit++)
        power = power < INT32_MAX ? power * 10 + (*digit - '0') : power;
    *exponent += cursor[1] == '-' ? -power : power;
    return digit;
}

/* Reads a number such as -1.5e3, and returns its end; NULL if there is none. The result is the nearest double
 * up to 15 digits. With more it may be a neighbour of that, which is far below what a float keeps. */
__attribute__((always_inline)) static inline const char *number_scan(const char *text, double *value) {
    const char *start = text + (*text == '-' || *text == '+');
    uint64_t mantissa = 0;
    const char *end = scan_digits(start, &mantissa);
    ptrdiff_t digits = end - start;
    int64_t exponent = 0;
    if (*end == '.') {
        const char *fraction = end + 1;
        end = scan_digits(fraction, &mantissa);
        exponent = fraction - end;
        digits -= exponent;
    }
    if (digits == 0)
        return NULL;
    const char *after = scan_exponent(end, &exponent);
    double size = (double)mantissa;
    if (digits > DIGITS_IN_64_BITS || exponent < -EXACT_POWERS || exponent > EXACT_POWERS)
        size = number_from_digits(start, end, exponent);
    else if (exponent)
        size = exponent < 0 ? size / powers_of_ten[-exponent] : size * powers_of_ten[exponent];
    *value = *text == '-' ? -size : size;
    return after;
}

/* Whether all of `text` is a number. */
static inline bool number_parse(const char *text, double *value) {
    const char *end = number_scan(text, value);
    return end && *end == '\0';
}
