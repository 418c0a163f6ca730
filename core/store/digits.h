/* Numbers as text, several times faster than printf: a trace can have a million rows a second.
 * Each function writes at most 32 characters with no NUL, and returns where it ended. */
#pragma once

#include <stdint.h>

char *put_integer(char *at, uint64_t number);

/* To the nanosecond. */
char *put_seconds(char *at, double seconds);

/* To nine significant digits, which is enough to give a float back. Nothing if it is not finite. */
char *put_number(char *at, double number);
