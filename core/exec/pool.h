/* Any number of workers on a few threads. A thread takes a ready worker, computes with no lock, and then
 * under the one lock submits its request: to the station itself, or to the network.
 *
 * Ready workers take turns, so ten workers on two cores see the staleness that they would see on ten. An
 * injected delay is a timer, and holds no thread. */
#ifndef CORE_EXEC_POOL_H
#define CORE_EXEC_POOL_H

#include "core/exec/agenda.h"
#include "core/exec/clock.h"
#include "core/exec/run.h"
#include "core/exec/sync.h"

struct pool;
struct pool {
    struct run *all;

    /* Both are called under the lock. Either may call pool_answered and pool_halt. `poll` is NULL if answers
     * come only from `submit`; it returns whether anything came. */
    void (*submit)(struct pool *team, uint32_t index, double now);
    bool (*poll)(struct pool *team);

    struct place *places;
    struct thread *threads;
    uint32_t started;
    _Atomic double origin; /* the real time at which the training clock read 0 */
    atomic_bool halted;

    /* The lock guards these, `places` and the run. */
    _Alignas(64) struct line ready;
    struct timers delayed;
    uint32_t idle;     /* threads */
    double sending_at; /* when the next was last true */
    bool sending;      /* `poll` sets it while a transfer needs polling to move */
    bool polling;      /* one of them is */

    struct lock guard;
    struct bell wake, done;
};

/* Sets up a pool whose `all`, `submit` and `poll` are filled in. `lanes` has run->threads lanes. */
void pool_create(struct pool *team, struct lane *lanes);

/* Starts the threads, and the training clock from run->seconds. */
void pool_start(struct pool *team);

/* Under the lock: makes each thread end after its present step. A request that is made by then stays unsent.
 */
void pool_halt(struct pool *team);

/* Waits up to `seconds` for that, and returns whether it has happened. */
bool pool_wait(struct pool *team, double seconds);

/* After pool_halt: waits for the threads, and sets run->seconds. The pool can then be started again. */
void pool_join(struct pool *team);

/* Under the lock: a worker's answer is written. */
void pool_answered(struct pool *team, uint32_t index, double now);

static inline double pool_time(const struct pool *team) {
    return clock_now() - atomic_load_explicit(&team->origin, memory_order_relaxed);
}

#endif
