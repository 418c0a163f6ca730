/* Text in a command that is shown to the user, or written to a script. */
#pragma once

#include "core/base/arena.h"

/* The text as one word for a POSIX shell. It is quoted only if it must be. */
const char *shell_word(struct arena *arena, const char *text);
