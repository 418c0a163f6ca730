/* Starting the workers of this process, and restarting one that has lost its state. */
#include "core/engine/checkpoint/state.h"
#include "core/run/evaluation.h"
#include "core/run/exchange.h"

bool run_restart_worker(struct run *run, uint32_t index) {
    const struct dispatcher_worker *known = &run->dispatcher.workers[index];
    struct worker *worker = &run->workers[index].worker;
    if (!worker_restart(worker, run->job, index, known->steps, known->requests,
                        known->waiting ? known->request : NULL, &run->error))
        return false;
    worker->left = worker->leave_handled = known->left;
    worker->restarting = worker->restarting && !known->left;
    worker->converged = known->left && known->converged;
    if (known->waiting)
        dispatcher_restore_request(&run->dispatcher, &worker->request, worker->answer);
    return recorder_event(&run->recorder, &(struct event){.kind = EVENT_RESTART, .worker = index},
                          &run->error);
}

bool run_join(struct run *run, struct thread_context *context) {
    for (uint32_t index = 0; index < run->job->settings.workers; index++) {
        struct run_worker *run_worker = &run->workers[index];
        struct worker *worker = &run_worker->worker;
        enum verdict unused = VERDICT_INVALID;
        if (worker->joining) {
            dispatcher_begin_event(&run->dispatcher);
            if (!worker_join(worker, context, &run->error) ||
                !dispatcher_handle(&run->dispatcher, &worker->request, worker->answer, &unused, &run->error))
                return false;
            dispatcher_answer_ready(&run->dispatcher);
            run_worker->times.started = run_worker->times.finished = run->seconds;
            run_worker->answer_due = !run->dispatcher.workers[index].waiting;
        }
        if (run_worker->answer_due)
            run_worker_receive(run_worker, run->seconds);
    }
    return !run_evaluation_due(run) || run_evaluate(run, run->seconds);
}

bool run_wake(struct run *run) {
    if (!run_needs_waking(run))
        return true;
    if (!run_notify(run, (struct notice){.kind = NOTICE_WAKE}, run->seconds))
        return false;
    for (uint32_t i = 0; i < run->dispatcher.ready.count; i++)
        run_worker_receive(&run->workers[run->dispatcher.ready.workers[i]], run->seconds);
    return true;
}
