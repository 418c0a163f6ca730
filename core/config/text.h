/* Text that a user wrote: a config, or a small table that a config names. */
#pragma once

#include "core/config/config.h"

#define NO_BREAK_SPACE "\xc2\xa0"

/* Reads a file of up to `limit` bytes, as an editor saved it, and returns it as plain UTF-8. NULL with an
 * error. If the file cannot be read, the error points to `where`, the value that names it, unless that is
 * NULL. */
char *text_read(struct arena *arena, const char *path, size_t limit, const sspfw_value *where,
                struct error *error);

/* Cuts off the line at `*rest`, which ends with LF, CR or both, and moves `*rest` past it. NULL at the end.
 */
char *text_next_line(char **rest);

/* Shortens a user's text, so that it cannot crowd the rest out of a message. */
const char *excerpt(struct arena *arena, const char *text);
