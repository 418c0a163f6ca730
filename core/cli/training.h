/* What `run` and `replay` share: taking a job through an executor to a full run folder. */
#ifndef CORE_CLI_TRAINING_H
#define CORE_CLI_TRAINING_H

#include "core/cli/cli.h"
#include "core/exec/results.h"

/* Start it as {0}, and destroy it whatever happens. */
struct training {
    struct arena arena;
    struct run *all;
    struct lane *lanes;
    struct run_folder folder;
    struct results outcome;
    json_t *prints;

    /* The checkpoint to resume from, if `saved` has its bytes. */
    struct piece saved;
    struct checkpoint state;
    struct resumption how;
    struct recorder_marks marks;
};

/* A start has these four stages. All that may be refused comes before the last, which is the first to write.
 */

/* Takes the job's fingerprints. Then, with --resume, locks the folder and reads its checkpoint. */
bool training_prepare(struct training *session, const struct job *work, const struct arguments *given,
                      struct error *error);

/* Takes a checkpoint from elsewhere, if there are bytes. They must last as long as the session. */
bool training_adopt(struct training *session, struct piece saved, struct error *error);

/* Makes the run, from the checkpoint if there is one, which may change the job. */
bool training_build(struct training *session, struct job *work, struct duty cast, struct error *error);

/* Opens the records. `name` is for a new folder. */
bool training_open(struct training *session, const struct arguments *given, const char *name,
                   struct error *error);

/* For `sspfw run`, which may then be stopped and resumed: says what it trains, and starts the checkpoints. */
void training_announce(struct training *session);

/* Refuses an --out in which the results would replace what the run reads. */
bool training_spares_inputs(struct arguments *given, const struct job *work, struct error *error);

/* Forgets the run and its checkpoint, and keeps the folder. */
void training_reset(struct training *session);

/* After the executor: writes the results and shows them. Returns the exit status. */
int training_finish(struct training *session, struct error *error);

void training_destroy(struct training *session);

/* Shows how a run went, with warnings of what went badly. */
void digest_show(const struct results *outcome, const struct run *all);

/* `sspfw run` under an MPI launcher. */
int run_on_cluster(struct arguments *given, struct error *error);

#endif
