/* `sspfw run` in a single process. */
#pragma once

#include "core/run/session.h"

/* Returns the exit status. */
int train_locally(const struct session_request *request, struct error *error);
