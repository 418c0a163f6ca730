/* `sspfw replay`: repeating the run that a folder has recorded. */
#pragma once

#include "core/run/session.h"

/* Stops at version `until`, which may be NO_LIMIT. Returns the exit status. */
int replay_recording(const char *folder, uint64_t until, const struct session_request *request,
                     struct error *error);
