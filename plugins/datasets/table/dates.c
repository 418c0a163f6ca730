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

bool date_parse(const char *text, const char *format, double *days) {
    struct tm fields = {.tm_year = 70, .tm_mday = 1};
    double fraction = 0;
    const char *fraction_code = strstr(format, "%f");
    if (fraction_code) {
        char head[MAX_FORMAT_BYTES];
        snprintf(head, sizeof head, "%.*s", (int)(fraction_code - format), format);
        text = strptime(text, head, &fields);
        for (double unit = 1; text && is_digit(*text); text++) {
            unit /= 10;
            fraction += unit * (*text - '0');
        }
        format = fraction_code + strlen("%f");
    }
    text = text ? strptime(text, format, &fields) : NULL;
    const int day = fields.tm_mday;
    const long offset = fields.tm_gmtoff;
    *days = ((double)(timegm(&fields) - offset) + fraction) / SECONDS_PER_DAY;
    /* timegm moves a day that does not exist, such as 30 February, into the next month. */
    return text && *text == '\0' && fields.tm_mday == day;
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
