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
} training;

/* Everything that may be refused comes before the folder is touched. `name` is for a new folder. */
bool training_start(training *session, const job *work, uint32_t threads, const arguments *given,
                    const char *name, failure *error);

/* After the executor: writes the results and shows them. Returns the exit status. */
int training_finish(training *session, failure *error);

void training_destroy(training *session);

/* Shows how a run went, with warnings of what went badly. */
void digest_show(const results *outcome, const run *all);

#endif
