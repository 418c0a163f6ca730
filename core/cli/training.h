/* What `run` and `replay` share: taking a job through an executor to a full run folder. */
#ifndef CORE_CLI_TRAINING_H
#define CORE_CLI_TRAINING_H

#include "core/cli/cli.h"
#include "core/exec/results.h"

/* Start it as {0}, and destroy it whatever happens. */
typedef struct {
    arena memory;
    run *all;
    lane *lanes;
    run_folder folder;
    results outcome;
    json_t *prints;

    /* The checkpoint to resume from, if `saved` has its bytes. */
    piece saved;
    checkpoint state;
    resumption how;
    recorder_marks marks;
} training;

/* A start has these four stages. All that may be refused comes before the last, which is the first to write.
 */

/* Takes the job's fingerprints. Then, with --resume, locks the folder and reads its checkpoint. */
bool training_prepare(training *session, const job *work, const arguments *given, failure *error);

/* Takes a checkpoint from elsewhere, if there are bytes. They must last as long as the session. */
bool training_adopt(training *session, piece saved, failure *error);

/* Makes the run, from the checkpoint if there is one, which may change the job. */
bool training_build(training *session, job *work, duty cast, failure *error);

/* Opens the records. `name` is for a new folder. */
bool training_open(training *session, const arguments *given, const char *name, failure *error);

/* For `sspfw run`, which may then be stopped and resumed: says what it trains, and starts the checkpoints. */
void training_announce(training *session);

/* Refuses an --out in which the results would replace what the run reads. */
bool training_spares_inputs(arguments *given, const job *work, failure *error);

/* Forgets the run and its checkpoint, and keeps the folder. */
void training_reset(training *session);

/* After the executor: writes the results and shows them. Returns the exit status. */
int training_finish(training *session, failure *error);

void training_destroy(training *session);

/* Shows how a run went, with warnings of what went badly. */
void digest_show(const results *outcome, const run *all);

/* `sspfw run` under an MPI launcher. */
int run_on_cluster(arguments *given, failure *error);

#endif
