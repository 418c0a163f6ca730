/* A run: the server, the workers and the records, with the steps that every executor takes in the same way.
 * An executor decides only when each worker moves, and what the time is. */
#ifndef CORE_EXEC_RUN_H
#define CORE_EXEC_RUN_H

#include "core/engine/evaluator.h"
#include "core/engine/monitor.h"
#include "core/engine/worker.h"
#include "core/exec/recorder.h"

/* Stored in the event log, so the numbers never change. */
typedef enum {
    ENDED_COMPLETED,
    ENDED_CONVERGED,
    ENDED_INTERRUPTED,
    ENDED_DIVERGED,
    ENDED_FAILED,
    ENDINGS
} ending;

extern const char *const ending_names[ENDINGS];

/* A worker, and how it spends its time. */
typedef struct {
    worker self;
    double started, finished, sent;     /* of the present push; the executor sets the last two */
    double sent_started, sent_finished; /* of the push that is on its way */
    double compute_seconds, wait_seconds;
} member;

/* Batch losses since someone last looked. */
typedef struct {
    double sum, steps;
} loss_window;

/* Start it as {0}, in aligned memory. Must not move once created. Only one thread at a time may use the
 * server, the records or the functions below; other threads may be taking steps meanwhile. */
typedef struct {
    const job *work;
    arena memory;
    member *members;
    const char *executor;
    bool virtual_time;
    uint32_t threads;    /* that take steps */
    uint32_t time_every; /* pushes, of which one is timed; 0 for none */
    atomic_bool stopping;
    monitor watch;

    _Alignas(64) loss_window since_evaluation, since_progress;
    uint32_t untimed;
    double push_seconds, pull_seconds;

    server hub;
    evaluator judge;
    uint64_t evaluations,
        evaluation_limit; /* past the limit, as after Ctrl-C, none is made during training */
    metrics_row last_row;
    double seconds;      /* of training, which the executor sets at the end */
    ending replayed_end; /* how the run that is being replayed ended; otherwise ENDINGS */
    bool keep_last;      /* save the last weights, not the best */
    failure error;
    recorder files;
} run;

/* Makes the server and the workers, for `threads` threads at most. Destroy the run whatever the result. */
bool run_create(run *made, const job *work, uint32_t threads, failure *error);

/* Gives every worker version 0. */
bool run_join(run *all, lane *on);

/* Makes a worker's next request, at its `sent` time. It needs no lock. */
bool member_ask(member *asker, action next, lane *on, failure *error);

/* Handles a request at time `now`, and writes the answers that follow. Their workers are left in
 * hub.answered. */
bool run_exchange(run *all, const request *asked, answer *reply, double now);

/* An answer has reached a worker. */
void member_receive(member *asker, double now);

static inline bool run_evaluation_due(const run *all) {
    return monitor_due(&all->watch, &all->hub);
}

bool run_evaluate(run *all, double now);

/* Scores values on the test rows. After Ctrl-C it gives up soon, and the result has no rows. */
bool run_test(run *all, const parameters *values, bool final, scores *result);

/* Adds a row to metrics.csv for the server's present weights, whose test scores are `test`. */
bool run_record_metrics(run *all, double now, const scores *test, bool counts);

/* Records that nobody can move, naming who waits. Always false. */
bool run_deadlock(run *all);

void run_destroy(run *all);

#endif
