/* `sspfw run` as one rank of an MPI job. */
#ifndef CORE_EXEC_CLUSTER_RANK_H
#define CORE_EXEC_CLUSTER_RANK_H

#include "core/run/session.h"

/* Returns the exit status, having shown any error itself once MPI has started. */
int train_on_cluster(const struct session_request *request, struct error *error);

#endif
