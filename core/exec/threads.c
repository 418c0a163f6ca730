/* The threads executor. There is no server thread: the thread that has a request runs the server on it, under
 * the pool's lock. For a checkpoint the pool is halted, and started again. */
#include <math.h>

#include "core/exec/executors.h"
#include "core/exec/pool.h"
#include "core/os/interrupt.h"
#include "core/run/evaluation.h"
#include "core/run/exchange.h"
#include "core/run/progress.h"
#include "core/run/snapshot.h"

static const double supervise_period = 0.02; /* seconds */

/* What an exchange writes is in the cache of the core that made the last one. Fetched one line at a time, on
 * demand, that would take longer than a small model's whole step. */
static void prefetch_shared_state(const struct run *run, const struct run_worker *run_worker) {
    const struct request_header *header = &run_worker->worker.request.header;
    prefetch(&run->dispatcher.steps, 1);
    prefetch(&run->recorder, 1);
    prefetch(run->recorder.events.buffer + run_worker->log_position, 1);
    if (!is_for_server(header))
        return;
    prefetch(&run->server_totals[header->target], 1);
    prefetch(run->dispatcher.ready.workers, 1);
    server_prefetch(&run->dispatcher.servers[header->target]);
}

/* The pool's `prepare`. It takes the cache misses of a sparse push while other threads can still use the
 * server. */
static void prefetch_sparse_state(const struct run *run, const struct request *request) {
    if (is_for_server(&request->header))
        server_prefetch_sparse(&run->dispatcher.servers[request->header.target], request);
}

/* Does what follows from a request or a notice, which has been handled if `ok`. */
static void end_event(struct pool *pool, bool ok, double now) {
    struct run *run = pool->run;
    const struct dispatcher *dispatcher = &run->dispatcher;
    for (uint32_t i = 0; ok && i < dispatcher->ready.count; i++)
        pool_answered(pool, dispatcher->ready.workers[i], now);
    for (uint32_t i = 0; ok && i < dispatcher->abandoned.count; i++) {
        const uint32_t slot = dispatcher->abandoned.workers[i];
        pool_abandon(pool, slot, dispatcher->workers[slot].requests, now);
    }
    if (ok && run_evaluation_due(run)) {
        const double paused = clock_now();
        ok = run_evaluate(run, now);
        pool->origin = pool->origin + (clock_now() - paused); /* the training clock leaves this out */
    }
    if (!ok || run_is_over(run) || interrupt_signal())
        pool_halt(pool);
}

/* The pool's `submit`. The server reads the request in the worker's memory, and answers there too. */
static void exchange(struct pool *pool, uint32_t index, double now) {
    struct run *run = pool->run;
    struct worker *worker = &run->workers[index].worker;
    prefetch_shared_state(run, &run->workers[index]);
    const bool ok = run_exchange(run, &worker->request, worker->answer, now);
    run->workers[index].log_position = run->recorder.events.used;
    end_event(pool, ok, now);
}

/* The pool's `notify`. */
static void run_timers(struct pool *pool, double now) {
    struct run *run = pool->run;
    if (now >= run->job->settings.seconds)
        run->stopping = true;
    if (!pool->halted && run_is_over(run))
        pool_halt(pool);
    for (struct notice notice; !pool->halted && dispatcher_next_timer(&run->dispatcher, &notice) <= now;)
        end_event(pool, run_notify(run, notice, now), now);
}

/* Whether `train.seconds` has run out unnoticed, as when every thread is in a long push. The answer is
 * certain only under the lock, since an evaluation pauses the clock. */
static bool overdue(const struct pool *pool) {
    return !pool->run->stopping && pool_time(pool) >= pool->run->job->settings.seconds;
}

/* The main thread's loop while the pool runs: signals, checkpoints, the time budget, the progress line and
 * the report. It takes the lock only when it has something to do. */
static void supervise(struct pool *pool, struct progress *progress) {
    while (!pool_wait(pool, fmin(supervise_period, pool->run->checkpoints.due_at - clock_roughly() + 1e-3))) {
        const bool halts = interrupt_signal() || run_checkpoint_due(pool->run);
        const bool shows = progress_due(progress);
        if (!halts && !shows && !pool->notify && !overdue(pool) &&
            !interim_report_due(&pool->run->interim_report))
            continue;
        lock_acquire(&pool->lock);
        if (overdue(pool))
            pool->run->stopping = true;
        if (pool->notify) {
            run_timers(pool, pool_time(pool));
            pool_wake(pool);
        }
        if (!interim_report_poll(pool->run, pool_time(pool)) || halts)
            pool_halt(pool);
        if (shows)
            progress_read(progress, pool->run, pool_time(pool));
        lock_release(&pool->lock);
        if (shows)
            progress_show(progress);
    }
}

static bool has_work(const struct run *run) {
    return !run_is_over(run) && !interrupt_signal();
}

bool threads_execute(struct run *run, struct thread_context *contexts) {
    run->executor = "threads";
    if (!run_join(run, contexts) || !run_wake(run))
        return false;
    struct pool pool = {.run = run,
                        .submit = exchange,
                        .prepare = run->threads > 1 ? prefetch_sparse_state : NULL,
                        .notify = run->job->has_timers || run->job->main_server->chooses ? run_timers : NULL};
    pool_create(&pool, contexts);
    struct progress progress = progress_start(run);
    for (bool more = has_work(run);;) {
        if (more) {
            pool_start(&pool);
            supervise(&pool, &progress);
            pool_join(&pool);
        }
        more = has_work(run);
        if (!run_checkpoint(run, NULL, NULL) || !more)
            return run->error.status == STATUS_DONE;
    }
}
