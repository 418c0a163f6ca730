/* Dates and times in cells. */
#pragma once

#include "plugins/datasets/common/vocabulary.h"

/* Reads all of `text` as days since the start of 1970, in UTC. The format is strptime's, with `%f` for the
 * digits of a fraction of a second. */
bool date_parse(const char *text, const char *format, double *days);

/* Gives the letter of a code whose part of the date is lost, or 0 if there is none. strptime only skips an
 * ISO week or year, a week with no weekday, and the name of a time zone. */
char date_ignored_code(const char *format);

/* Lists the common formats that fit every one of the values that is not empty. */
struct name_list date_formats_of(const struct vocabulary *values);
