/* How the ranks start: they make sure that they would all run the same job, and the leader hands round the
 * checkpoint. */
#ifndef CORE_EXEC_MPI_MEETING_H
#define CORE_EXEC_MPI_MEETING_H

#include "core/exec/mpi/cluster.h"

/* The part that this rank plays, or false if the job does not fit the ranks. */
bool cluster_duty(struct duty *cast, const struct job *work, int rank, struct error *error);

/* The leader compares each rank's fingerprints with its own. Another rank only sends them. */
bool cluster_agree(struct net *link, const json_t *prints, struct error *error);

/* The leader sends `saved`, which may be empty; another rank waits for it. False, perhaps with no error, if
 * the job has ended. */
bool cluster_start(struct net *link, uint32_t serving, struct piece *saved, struct arena *arena,
                   struct error *error);

#endif
