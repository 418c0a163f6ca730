/* How the ranks start: the leader checks that all have the same job, and sends each the checkpoint. */
#pragma once

#include "core/exec/net/network.h"
#include "core/run/run.h"

/* Finds this rank's role. False if the job does not fit the number of ranks. */
bool cluster_role(struct rank_role *role, const struct job *job, int rank, struct error *error);

/* The leader compares each rank's fingerprints with its own. Another rank only sends them. */
bool handshake_compare_jobs(struct network *network, const json_t *fingerprints, struct error *error);

/* The leader sends the checkpoint `saved`, which may be empty; another rank waits for it. False, perhaps with
 * no error, if the job has ended. */
bool handshake_start(struct network *network, uint32_t serving, struct span *saved, struct arena *arena,
                     struct error *error);
