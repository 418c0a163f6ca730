/* `sspfw run` as one rank of an MPI job. */
#pragma once

#include "core/run/session.h"

/* Returns the exit status, having shown any error itself once MPI has started. */
int train_on_cluster(const struct session_request *request, struct error *error);
