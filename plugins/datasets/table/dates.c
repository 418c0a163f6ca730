/* Parsing dates, and suggesting a format. A format is never applied unasked, since 01/02/2024 has two
 * meanings. */
#include "plugins/datasets/table/dates.h"

#include "plugins/datasets/common/number.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

enum {
    SECONDS_PER_DAY = 24 * 60 * 60,
    MAX_FORMAT_BYTES = 128,
    FORMATS_SHOWN = 3
};

/* As strptime, for a format that has `%f` at `code`. It adds the fraction of a second to *fraction. */
static const char *parse_with_fraction(const char *text, const char *format, const char *code,
                                       struct tm *fields, double *fraction) {
    char plain_format[MAX_FORMAT_BYTES];
    snprintf(plain_format, sizeof plain_format, "%.*s", (int)(code - format), format);
    const char *digits = strptime(text, plain_format, fields), *end = digits, *rest = code + strlen("%f");
    for (double unit = 1; end && is_digit(*end); end++) {
        unit /= 10;
        *fraction += unit * (*end - '0');
    }
    if (!end || !*rest)
        return end;
    /* Codes such as `%I` and `%p` work together only within one call, so the whole text is parsed again, with
     * the digits in place of `%f`. */
    snprintf(plain_format, sizeof plain_format, "%.*s%.*s%s", (int)(code - format), format,
             (int)(end - digits), digits, rest);
    return strptime(text, plain_format, fields);
}

bool date_parse(const char *text, const char *format, double *days) {
    struct tm fields = {.tm_year = 70, .tm_mday = 1};
    double fraction = 0;
    const char *code = strstr(format, "%f");
    const char *end =
        code ? parse_with_fraction(text, format, code, &fields, &fraction) : strptime(text, format, &fields);
    const int day = fields.tm_mday, month = fields.tm_mon;
    const long offset = fields.tm_gmtoff;
    *days = ((double)(timegm(&fields) - offset) + fraction) / SECONDS_PER_DAY;
    /* timegm moves a day that does not exist, such as 30 February, into the next month. */
    return end && *end == '\0' && fields.tm_mday == day && fields.tm_mon == month;
}

/* Gives the letter of the format's first code that is one of `letters`, or 0. */
static char find_code(const char *format, const char *letters) {
    for (; (format = strchr(format, '%')) && format[1]; format += strlen("%Y"))
        if (strchr(letters, format[1]))
            return format[1];
    return 0;
}

char date_ignored_code(const char *format) {
    /* A week adds nothing to a day of the month or year, and a zone's name nothing to its offset. */
    if (!find_code(format, "deDFjcxs") && find_code(format, "GgV"))
        return find_code(format, "GgV");
    if (!find_code(format, "deDFjcxsaAuw") && find_code(format, "UW"))
        return find_code(format, "UW");
    return (char)(find_code(format, "z") ? 0 : find_code(format, "Z"));
}

static bool fits_every_value(const struct vocabulary *values, const char *format) {
    /* `%Y` also takes the `23` in 01/02/23, for a year long before this limit. */
    const double earliest = -365.0 * 1000;
    for (uint32_t number = 0; number < values->size; number++) {
        double days = 0;
        const char *value = vocabulary_word(values, number);
        if (*value && (!date_parse(value, format, &days) || days < earliest))
            return false;
    }
    return true;
}

struct name_list date_formats_of(const struct vocabulary *values) {
    static const char *const dates[] = {"%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y",  "%m/%d/%Y",
                                        "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%y", "%d/%m/%y",  "%m/%d/%y",
                                        "%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%b %d, %Y", "%Y-%m"};
    static const char *const times[] = {
        "",          " %H:%M",       " %H:%M:%S",   " %H:%M:%S.%f",  " %H:%M:%S%z", " %I:%M:%S %p",
        "T%H:%M:%S", "T%H:%M:%S.%f", "T%H:%M:%S%z", "T%H:%M:%S.%f%z"};
    struct name_list formats = {0};
    for (size_t date = 0; date < sizeof dates / sizeof *dates; date++)
        for (size_t time = 0; time < sizeof times / sizeof *times; time++) {
            char format[MAX_FORMAT_BYTES];
            snprintf(format, sizeof format, "%s%s", dates[date], times[time]);
            if (fits_every_value(values, format))
                name_list_add(&formats, format, FORMATS_SHOWN);
        }
    return formats;
}
