/* Messages to the user, on standard error. Any thread may call these. Control characters in a message are
 * shown as `?`, so that text from a file cannot drive the terminal. */
#pragma once

#include "core/base/error.h"

/* Hides notes and the progress line. Warnings and errors still show. */
void log_set_quiet(bool quiet);

/* Hides warnings too. All ranks but the leader call it. */
void log_mute(void);

bool log_is_terminal(void);

void log_note(const char *format, ...) PRINTF_LIKE(1, 2);
void log_warning(const char *format, ...) PRINTF_LIKE(1, 2);

/* A note or a warning, unless this very text has been shown before. */
void log_once(bool warning, const char *text);

/* Shows the error, and returns its exit status. */
int log_error(const struct error *error);

/* On a terminal, replaces the progress line, which any other message clears. NULL clears it too. */
void log_progress(const char *line);
