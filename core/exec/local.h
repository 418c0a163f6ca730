/* `sspfw run` in a single process. */
#ifndef CORE_EXEC_LOCAL_H
#define CORE_EXEC_LOCAL_H

#include "core/run/session.h"

/* Returns the exit status. */
int train_locally(const struct session_request *request, struct error *error);

#endif
