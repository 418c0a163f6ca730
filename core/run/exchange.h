/* An exchange: one request to the dispatcher, and the answers that follow. Every executor uses these. */
#pragma once

#include "core/run/run.h"

/* Makes the worker's next request, unless it has an unsent one. Set times.sent first. It needs no lock. */
static inline bool run_worker_make_request(struct run_worker *run_worker, enum action next,
                                           struct thread_context *context, struct error *error) {
    if (run_worker->worker.unsent) {
        run_worker->worker.unsent = false;
        return true;
    }
    if (next != ACTION_LEAVE) {
        run_worker->times.sent_started = run_worker->times.started;
        run_worker->times.sent_finished = run_worker->times.finished;
    }
    return worker_make_request(&run_worker->worker, next, context, error);
}

/* Handles a request at `now` on the training clock, records it, and writes the answers that follow. The
 * executor must deliver those: their workers are in dispatcher.ready, which may lack the sender. */
bool run_exchange(struct run *run, const struct request *request, struct answer *answer, double now);

/* As run_exchange, for a notice. After either, the slots in dispatcher.abandoned should be told. */
bool run_notify(struct run *run, struct notice notice, double now);

/* Makes a policy that chooses ask `source` who is online. */
void run_use_presence(struct run *run, struct presence *source);

/* Gives a worker of this process a fresh state, since its own is lost, and records that. The dispatcher's
 * copy of any open request is then the worker's. */
bool run_restart_worker(struct run *run, uint32_t index);

/* Tells a slot of this process that its present work is useless. */
static inline void run_abandon(struct run *run, uint32_t index) {
    run->workers[index].worker.abandoned_at = run->dispatcher.workers[index].requests;
}

/* Call it when an answer has reached its worker. */
static inline void run_worker_receive(struct run_worker *run_worker, double now) {
    run_worker->answer_due = false;
    worker_receive(&run_worker->worker);
    times_note_answer(&run_worker->times, run_worker->overlap, now);
}

/* Starts a run in a single process: joining workers get their first weights, and the answers and the
 * evaluation that a checkpoint interrupted are completed. */
bool run_join(struct run *run, struct thread_context *context);

/* Whether the executor must begin with a NOTICE_WAKE. */
static inline bool run_needs_waking(const struct run *run) {
    return run->job->main_server->chooses && !run_is_over(run) && run->seconds < run->job->settings.seconds;
}

/* After run_join, except in a replay: lets a policy that chooses start its first workers, at once. */
bool run_wake(struct run *run);
