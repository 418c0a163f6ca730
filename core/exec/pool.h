/* A thread pool for any number of workers. A thread takes a ready worker, computes without the lock, and then
 * under the lock submits its request: to the dispatcher (threads.c), or to the network
 * (cluster/worker_rank.c, serve/host.c).
 * Ready workers alternate, so ten workers on two cores see the staleness that they would see on ten. A
 * `train.delay` is a timer, and holds no thread. */
#pragma once

#include "core/exec/event_queue.h"
#include "core/os/clock.h"
#include "core/os/sync.h"
#include "core/run/run.h"

struct pool {
    struct run *run;

    /* Both are called under the lock, and may call pool_answered and pool_halt. `submit` sends the request of
     * worker `index`. `poll` looks for answers from the network, and returns whether a message came; it is
     * NULL in a single process. */
    void (*submit)(struct pool *pool, uint32_t index, double now);
    bool (*poll)(struct pool *pool);

    /* Optional, and also called under the lock: gives the dispatcher the notices that are due. */
    void (*notify)(struct pool *pool, double now);

    /* Optional, with `poll`: two descriptors on which the polling thread sleeps. The first is readable when
     * `poll` would find a message, and the second is an eventfd for the pool's own use. */
    const int *descriptors;

    /* If not NULL, this is called before the lock is taken to submit a request. */
    void (*prepare)(const struct run *run, const struct request *request);

    struct pool_thread *threads;
    uint32_t workers;      /* that the pool has, with those that have left */
    uint32_t started;      /* threads that are running */
    _Atomic double origin; /* the real time at which the training clock read 0 */
    atomic_bool halted;

    /* The lock guards the members from here on, and the run. */
    _Alignas(64) struct fifo ready; /* workers that wait for a thread */
    struct event_queue delayed;     /* workers in a `train.delay`, by when it ends */
    uint32_t idle_threads;
    double sending_at; /* when `sending` was last true */
    bool sending;      /* `poll` sets it while a large send needs polling to make progress */
    bool polling;      /* an idle thread is polling */

    struct lock lock;
    struct condition work_ready, halt_signal;
};

/* Sets up a pool whose `run`, `submit` and `poll` are filled in. `contexts` has run->threads entries. */
void pool_create(struct pool *pool, struct thread_context *contexts);

/* While the threads are not running: add a worker, or take one out. */
void pool_add(struct pool *pool, uint32_t index);
void pool_remove(struct pool *pool, uint32_t index);

/* Under the lock, or while no thread runs: has a worker receive an answer that has come for it. */
void pool_receive_if_answered(struct pool *pool, uint32_t index, double now);

/* Starts the threads, and the training clock from run->seconds. */
void pool_start(struct pool *pool);

/* Under the lock: makes each thread end after its present step. Requests made by then stay unsent. */
void pool_halt(struct pool *pool);

/* Under the lock, outside the pool's threads: has the idle ones look for work. */
void pool_wake(struct pool *pool);

/* Waits up to `seconds` for pool_halt, and returns whether it has been called. */
bool pool_wait(struct pool *pool, double seconds);

/* After pool_halt: waits for the threads, and sets run->seconds. The pool can then be started again. */
void pool_join(struct pool *pool);

/* Under the lock: tells the pool that a worker's answer is written. */
void pool_answered(struct pool *pool, uint32_t index, double now);

/* Under the lock: tells the pool that a slot's work is useless, if it has made that many requests. */
void pool_abandon(struct pool *pool, uint32_t index, uint64_t requests, double now);

/* The training clock. */
static inline double pool_time(const struct pool *pool) {
    return clock_now() - atomic_load_explicit(&pool->origin, memory_order_relaxed);
}
