/* The pool's threads. Each repeats next_worker, compute_without_lock and continue_under_lock. */
#include "core/exec/pool.h"

#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>

#include "core/base/minmax.h"
#include "core/os/signal_stack.h"
#include "core/run/exchange.h"

static const int64_t no_worker = -1;

struct pool_thread {
    pthread_t id;
    struct pool *pool;
    struct thread_context *context;
};

/* How compute_without_lock ended. */
struct outcome {
    enum action last; /* the worker's last action; ACTION_STEP if it yields its thread between steps */
    double delay;     /* seconds of `train.delay` that follow that step */
    struct error error;
};

static bool is_set(const atomic_bool *flag) {
    return atomic_load_explicit(flag, memory_order_relaxed);
}

/* Takes a worker's steps, and makes its request. It keeps the thread for a whole push, unless it is delayed,
 * or computes while it waits (overlap) and so must look for its answer between steps. */
static void compute_without_lock(struct pool *pool, struct run_worker *run_worker,
                                 struct thread_context *context, struct outcome *outcome) {
    const struct job *job = pool->run->job;
    struct worker *worker = &run_worker->worker;
    bool stepped = false;
    outcome->delay = 0;
    for (;;) {
        outcome->last = worker_next(worker, is_set(&pool->run->stopping));
        if (outcome->last != ACTION_STEP)
            break;
        if (!worker_step(worker, context, &outcome->error))
            return;
        stepped = true;
        outcome->delay = delay_seconds(&job->delay, worker->participant, worker->steps);
        if (outcome->delay > 0 || worker->overlap || is_set(&pool->halted))
            return;
    }
    if (outcome->last == ACTION_WAIT)
        return;
    run_worker->times.sent = pool_time(pool);
    run_worker->times.finished = stepped ? run_worker->times.sent : run_worker->times.finished;
    run_worker_make_request(run_worker, outcome->last, context, &outcome->error);
    if (pool->prepare && outcome->error.status == STATUS_DONE)
        pool->prepare(pool->run, &worker->request);
}

static void wake_polling_thread(const struct pool *pool) {
    if (pool->descriptors && pool->polling)
        eventfd_write(pool->descriptors[1], 1);
}

void pool_wake(struct pool *pool) {
    condition_signal(&pool->work_ready, true);
    wake_polling_thread(pool);
}

void pool_halt(struct pool *pool) {
    pool->halted = true;
    pool_wake(pool);
    condition_signal(&pool->halt_signal, true);
}

void pool_answered(struct pool *pool, uint32_t index, double now) {
    struct run_worker *run_worker = &pool->run->workers[index];
    if (!run_worker->blocked) {
        run_worker->answered = true;
        return;
    }
    run_worker->blocked = false;
    run_worker_receive(run_worker, now);
    fifo_push(&pool->ready, now, index);
}

void pool_abandon(struct pool *pool, uint32_t index, uint64_t requests, double now) {
    struct run_worker *run_worker = &pool->run->workers[index];
    run_worker->worker.abandoned_at = requests;
    if (!event_queue_remove(&pool->delayed, index))
        return;
    run_worker->times.finished = now;
    fifo_push(&pool->ready, now, index);
}

void pool_receive_if_answered(struct pool *pool, uint32_t index, double now) {
    struct run_worker *run_worker = &pool->run->workers[index];
    if (run_worker->answered)
        run_worker_receive(run_worker, now);
    run_worker->answered = false;
}

/* Submits the worker's request, if it has made one. Returns whether the worker can go on at once. */
static bool continue_under_lock(struct pool *pool, uint32_t index, const struct outcome *outcome,
                                double now) {
    struct run_worker *run_worker = &pool->run->workers[index];
    if (!error_propagate(&pool->run->error, &outcome->error)) {
        pool_halt(pool);
        return false;
    }
    if (outcome->last == ACTION_STEP) {
        const double delay = worker_is_abandoned(&run_worker->worker) ? 0 : outcome->delay;
        run_worker->times.finished = now + delay;
        if (delay > 0)
            event_queue_push(&pool->delayed, run_worker->times.finished, index);
        return delay == 0;
    }
    if (outcome->last != ACTION_WAIT) {
        run_worker->worker.unsent = is_set(&pool->halted); /* a checkpoint then saves the request */
        if (run_worker->worker.unsent)
            return true;
        pool->submit(pool, index, now);
        if (outcome->last == ACTION_LEAVE || run_worker->overlap)
            return outcome->last != ACTION_LEAVE;
    }
    run_worker->blocked = !run_worker->answered;
    pool_receive_if_answered(pool, index, now);
    return !run_worker->blocked;
}

/* Ends the delays that are over. In a single process it also enforces `train.seconds`. */
static inline void handle_timers(struct pool *pool, double now) {
    struct run *run = pool->run;
    if (!pool->poll && now >= run->job->settings.seconds && !run->stopping)
        run->stopping = true;
    if (pool->notify)
        pool->notify(pool, now);
    while (pool->delayed.count > 0 && (run->stopping || event_queue_next_time(&pool->delayed) <= now))
        fifo_push(&pool->ready, now, event_queue_pop(&pool->delayed));
}

static void sleep_on_descriptors(const struct pool *pool, double seconds) {
    struct pollfd watched[] = {{.fd = pool->descriptors[0], .events = POLLIN},
                               {.fd = pool->descriptors[1], .events = POLLIN}};
    const double bounded = fmax(0, fmin(seconds, 1));
    const struct timespec timeout = {(time_t)bounded, (long)(fmod(bounded, 1) * 1e9)};
    if (ppoll(watched, 2, &timeout, NULL) > 0 && watched[1].revents)
        eventfd_read(pool->descriptors[1], &(eventfd_t){0});
}

/* Releases the lock until there may be work. `since` is when this thread last had any. With a network, one
 * idle thread polls and the others sleep. Without one, it is a deadlock if all threads are idle. */
static void wait_for_work(struct pool *pool, double now, double since) {
    struct run *run = pool->run;
    const double timer = pool->notify ? dispatcher_next_timer(&run->dispatcher, NULL) : (double)INFINITY;
    if (!pool->poll && pool->idle_threads + 1 == run->threads && pool->delayed.count == 0 && isinf(timer)) {
        run_deadlock(run);
        pool_halt(pool);
        return;
    }
    const bool polls = pool->poll && !pool->polling;
    if (polls && (pool->poll(pool) || is_set(&pool->halted)))
        return;
    const unsigned sequence = condition_sequence(&pool->work_ready);
    const double limit = pool->poll || run->stopping ? (double)INFINITY : run->job->settings.seconds;
    const double until = fmin(event_queue_next_time(&pool->delayed), fmin(limit, timer));
    /* Spinning pays only if another thread is at work, and so may signal soon. */
    const bool spins = !pool->poll && pool->idle_threads + 1 < run->threads;
    pool->sending_at = pool->sending ? now : pool->sending_at;
    const double idle =
        pool->sending ? now - since - TRANSFER_BUSY_SECONDS : now - fmax(since, pool->sending_at);
    pool->polling = pool->polling || polls;
    pool->idle_threads++;
    lock_release(&pool->lock);
    if (polls && pool->descriptors)
        sleep_on_descriptors(pool, until - now);
    else if (polls)
        pause_between_polls(idle, until - now);
    else
        condition_wait(&pool->work_ready, sequence, until - now, spins);
    lock_acquire(&pool->lock);
    pool->idle_threads--;
    pool->polling = pool->polling && !polls;
}

/* The next worker to run, or no_worker once halted. `previous` is the thread's last, if still ready. */
static int64_t next_worker(struct pool *pool, int64_t previous, double now) {
    if (pool->poll && (previous != no_worker || pool->ready.count > 0))
        pool->poll(pool);
    handle_timers(pool, now);
    if (previous != no_worker && (pool->ready.count > 0 || is_set(&pool->halted))) {
        fifo_push(&pool->ready, now, (uint32_t)previous);
        previous = no_worker;
    }
    for (const double since = now;
         !is_set(&pool->halted) && previous == no_worker && pool->ready.count == 0;) {
        wait_for_work(pool, now, since);
        now = pool_time(pool);
        handle_timers(pool, now);
    }
    if (is_set(&pool->halted))
        return no_worker;
    const uint32_t index = previous != no_worker ? (uint32_t)previous : fifo_pop(&pool->ready);
    pool_receive_if_answered(pool, index, now);
    if (pool->idle_threads > 0 &&
        (pool->ready.count > 0 || pool->delayed.count > 0 || (pool->poll && !pool->polling)))
        condition_signal(&pool->work_ready, false);
    if (pool->idle_threads == 1 && (pool->ready.count > 0 || pool->delayed.count > 0))
        wake_polling_thread(pool);
    return index;
}

static void *thread_main(void *argument) {
    struct signal_stack stack;
    signal_stack_install(&stack);
    const struct pool_thread *thread = argument;
    struct pool *pool = thread->pool;
    prctl(PR_SET_TIMERSLACK, 1); /* or every delay would be 50 microseconds too long */
    struct outcome outcome = {0};
    lock_acquire(&pool->lock);
    for (int64_t index = next_worker(pool, no_worker, pool_time(pool)); index != no_worker;) {
        lock_release(&pool->lock);
        compute_without_lock(pool, &pool->run->workers[index], thread->context, &outcome);
        lock_acquire(&pool->lock);
        const double now = pool_time(pool);
        if (pool->notify)
            pool->notify(pool, now);
        const bool still_ready = continue_under_lock(pool, (uint32_t)index, &outcome, now);
        index = next_worker(pool, still_ready ? index : no_worker, now);
    }
    pool->run->seconds = pool_time(pool);
    lock_release(&pool->lock);
    return NULL;
}

void pool_create(struct pool *pool, struct thread_context *contexts) {
    struct run *run = pool->run;
    const struct rank_role *role = &run->role;
    pool->ready = fifo_create(&run->arena, role->workers);
    pool->delayed = event_queue_create(&run->arena, role->workers);
    pool->threads = arena_alloc(&run->arena, run->threads, sizeof *pool->threads);
    for (uint32_t i = 0; i < run->threads; i++)
        pool->threads[i] = (struct pool_thread){.pool = pool, .context = &contexts[i]};
    for (uint32_t index = role->first_worker; index < role->first_worker + role->workers; index++)
        if (run->workers[index].worker.job)
            pool_add(pool, index);
}

void pool_add(struct pool *pool, uint32_t index) {
    const struct worker *worker = &pool->run->workers[index].worker;
    pool->workers++;
    if (!worker->left || worker->unsent)
        fifo_push(&pool->ready, 0, index);
}

void pool_remove(struct pool *pool, uint32_t index) {
    struct run_worker *run_worker = &pool->run->workers[index];
    pool->workers--;
    if (!run_worker->blocked && !fifo_remove(&pool->ready, index))
        event_queue_remove(&pool->delayed, index);
    run_worker->blocked = run_worker->answered = false;
}

void pool_start(struct pool *pool) {
    struct run *run = pool->run;
    lock_acquire(&pool->lock);
    pool->halted = false;
    for (; pool->started < min_u64(run->threads, pool->workers); pool->started++) {
        struct pool_thread *thread = &pool->threads[pool->started];
        const int problem = pthread_create(&thread->id, NULL, thread_main, thread);
        if (problem) {
            fail(&run->error, "cannot start thread %u of %u: %s", pool->started + 1, run->threads,
                 strerror(problem));
            pool_halt(pool);
            break;
        }
    }
    pool->origin = clock_now() - run->seconds;
    lock_release(&pool->lock);
}

bool pool_wait(struct pool *pool, double seconds) {
    const unsigned sequence = condition_sequence(&pool->halt_signal);
    if (!pool->halted)
        condition_wait(&pool->halt_signal, sequence, seconds, false);
    return pool->halted;
}

void pool_join(struct pool *pool) {
    while (pool->started > 0)
        pthread_join(pool->threads[--pool->started].id, NULL);
}
