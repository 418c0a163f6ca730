/* The start and the end of a training command. */
#include "core/cli/training.h"

#include "core/base/log.h"
#include "core/exec/interrupt.h"
#include "core/exec/progress.h"
#include "core/report/report.h"

#include <signal.h>

bool training_start(training *session, const job *work, uint32_t threads, const arguments *given,
                    const char *name, failure *error) {
    run *all = session->all = arena_take(&session->memory, 1, sizeof *session->all);
    if (!run_create(all, work, threads, error))
        return false;
    session->lanes = arena_take(&session->memory, all->threads, sizeof *session->lanes);
    for (uint32_t i = 0; i < all->threads; i++)
        if (!lane_create(&session->lanes[i], work, error))
            return false;
    interrupt_catch();
    signal(SIGPIPE, SIG_IGN); /* a run outlives whatever reads its messages */
    if (!folder_open(&session->folder, given->out, name, given->given & FLAG_FORCE, error) ||
        !recorder_start(&all->files, work, &session->folder, error))
        return false;
    char figure[FIGURE_BYTES];
    log_note("%s: %s with %s weights, %s, %u worker%s on %u thread%s", work->set.name,
             work->recipe.source->name, count_text(figure, (double)work->plan->parameters),
             work->policy->name, work->set.workers, work->set.workers == 1 ? "" : "s", all->threads,
             all->threads == 1 ? "" : "s");
    return true;
}

int training_finish(training *session, failure *error) {
    const results *outcome = &session->outcome;
    run *all = session->all;
    results_write(&session->outcome, all, &session->folder);
    digest_show(outcome, all);
    if (path_exists(folder_file(&session->folder, SUMMARY_FILE)))
        report_write(&session->folder.path, 1, folder_file(&session->folder, REPORT_FILE), &all->error);
    if (outcome->saved)
        log_note("results    %s", session->folder.path);
    if (!failure_pass(error, &all->error))
        return error->status;
    if (outcome->status == ENDED_DIVERGED)
        fail(error, "%s", outcome->message);
    return interrupt_signal() ? 128 + interrupt_signal() : error->status;
}

void training_destroy(training *session) {
    for (uint32_t i = 0; session->lanes && i < session->all->threads; i++)
        lane_destroy(&session->lanes[i]);
    if (session->all)
        run_destroy(session->all);
    results_free(&session->outcome);
    folder_close(&session->folder);
    arena_free(&session->memory);
}
