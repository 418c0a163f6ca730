/* Writing a user's text as a cell of a CSV file. */
#pragma once

#include <stdio.h>

/* Quotes it if need be. Text that a spreadsheet would run as a formula gets an apostrophe in front; a number
 * such as -1 or +1 is left as it is. */
void csv_write_text(FILE *stream, const char *text);
