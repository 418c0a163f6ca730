/* The threads executor: any number of workers on a few threads. There is no server thread. A thread takes a
 * ready worker, computes with no lock, and then under the one lock runs the server on that worker's request.
 *
 * Ready workers take turns, so ten workers on two cores see the staleness that they would see on ten. An
 * injected delay is a timer, and holds no thread. */
#include "core/exec/executors.h"

#include "core/exec/clock.h"
#include "core/exec/interrupt.h"
#include "core/exec/progress.h"
#include "core/exec/queues.h"
#include "core/exec/sync.h"

#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>

enum {
    NOBODY = -1
};
static const double watch_period = 0.02;

typedef struct {
    _Alignas(64) bool blocked; /* in no queue and on no thread, until it is answered */
    bool answered;             /* while it was not blocked; it finds out on its next turn */
} place;

typedef struct {
    run *all;
    place *places;
    _Atomic double origin; /* the real time at which the training clock read 0; evaluations move it on */

    /* The lock guards these, `places` and the run. */
    line ready;
    timers delayed;
    uint32_t idle; /* threads */
    bool over;

    lock guard;
    bell wake, done;
} pool;

/* How a turn ended. */
typedef struct {
    action last; /* ACTION_STEP if it only gave way to the others, or has a delay to sit out */
    double delay;
    failure error;
} turn;

static double training_time(const pool *team) {
    return clock_now() - atomic_load_explicit(&team->origin, memory_order_relaxed);
}

/* The part that needs no lock. A worker keeps its thread for a whole push, unless it may have to notice an
 * answer. */
static void take_turn(pool *team, member *mover, lane *on, turn *result) {
    const job *work = team->all->work;
    worker *self = &mover->self;
    bool stepped = false;
    result->delay = 0;
    for (;;) {
        result->last = worker_next(self, atomic_load_explicit(&team->all->stopping, memory_order_relaxed));
        if (result->last != ACTION_STEP)
            break;
        if (!worker_step(self, on, &result->error))
            return;
        stepped = true;
        result->delay = delay_seconds(&work->added, self->face.worker, self->steps);
        if (result->delay > 0 || work->overlap)
            return;
    }
    if (result->last == ACTION_WAIT)
        return;
    mover->sent = training_time(team);
    mover->finished = stepped ? mover->sent : mover->finished;
    member_ask(mover, result->last, on, &result->error);
}

static void finish(pool *team) {
    team->over = true;
    bell_ring(&team->wake, true);
    bell_ring(&team->done, true);
}

/* Returns whether `mover` itself was answered. It is left to the caller, to go behind the others. */
static bool deliver_answers(pool *team, uint32_t mover, double now) {
    const server *hub = &team->all->hub;
    bool answered = false;
    for (uint32_t i = 0; i < hub->answered_count; i++) {
        const uint32_t index = hub->answered[i];
        place *own = &team->places[index];
        if (index != mover && !own->blocked) {
            own->answered = true;
            continue;
        }
        member_receive(&team->all->members[index], now);
        own->blocked = false;
        if (index == mover)
            answered = true;
        else
            line_add(&team->ready, now, index);
    }
    return answered;
}

static bool exchange(pool *team, uint32_t index, action last, double now) {
    run *all = team->all;
    worker *self = &all->members[index].self;
    if (!run_exchange(all, &self->asked, &self->reply, now)) {
        finish(team);
        return false;
    }
    const bool goes_on = (deliver_answers(team, index, now) || all->work->overlap) && last == ACTION_PUSH;
    team->places[index].blocked = !goes_on && last == ACTION_PUSH;
    if (run_evaluation_due(all)) {
        const double paused = clock_now();
        if (!run_evaluate(all, now))
            finish(team);
        team->origin = team->origin + (clock_now() - paused);
    }
    if (all->hub.face.remaining == 0)
        finish(team);
    return goes_on;
}

/* The part of a turn under the lock. Returns whether the worker is ready for another. */
static bool settle(pool *team, uint32_t index, const turn *result, double now) {
    place *own = &team->places[index];
    if (!failure_pass(&team->all->error, &result->error))
        finish(team);
    if (team->over)
        return false;
    if (result->last == ACTION_WAIT) {
        own->blocked = !own->answered;
        return own->answered;
    }
    if (result->last != ACTION_STEP)
        return exchange(team, index, result->last, now);
    team->all->members[index].finished = now + result->delay;
    if (result->delay > 0)
        timers_add(&team->delayed, now + result->delay, index);
    return result->delay == 0;
}

static void mind_the_time(pool *team, double now) {
    run *all = team->all;
    if (now >= all->work->set.seconds && !all->stopping)
        all->stopping = true;
    while (team->delayed.count > 0 && (all->stopping || timers_next_time(&team->delayed) <= now))
        line_add(&team->ready, now, timers_take(&team->delayed));
}

/* Lets go of the lock until there may be work. */
static void rest(pool *team, double now) {
    run *all = team->all;
    if (team->idle + 1 == all->threads && team->delayed.count == 0) {
        run_deadlock(all);
        finish(team);
        return;
    }
    const unsigned rings = bell_count(&team->wake);
    const double until =
        all->stopping ? (double)INFINITY : fmin(timers_next_time(&team->delayed), all->work->set.seconds);
    team->idle++;
    lock_release(&team->guard);
    bell_wait(&team->wake, rings, until - now, true);
    lock_take(&team->guard);
    team->idle--;
}

/* The next worker to move, or NOBODY when the run is over. `again` is the last one, if it is ready. */
static int64_t choose(pool *team, int64_t again, double now) {
    mind_the_time(team, now);
    if (again != NOBODY && team->ready.count > 0) {
        line_add(&team->ready, now, (uint32_t)again);
        again = NOBODY;
    }
    while (!team->over && again == NOBODY && team->ready.count == 0) {
        rest(team, now);
        now = training_time(team);
        mind_the_time(team, now);
    }
    if (team->over)
        return NOBODY;
    const uint32_t index = again != NOBODY ? (uint32_t)again : line_take(&team->ready);
    if (team->places[index].answered) {
        team->places[index].answered = false;
        member_receive(&team->all->members[index], now);
    }
    if (team->idle > 0 && (team->ready.count > 0 || team->delayed.count > 0))
        bell_ring(&team->wake, false);
    return index;
}

typedef struct {
    pthread_t id;
    pool *team;
    lane *on;
} thread;

static void *serve(void *argument) {
    pool *team = ((thread *)argument)->team;
    lane *on = ((thread *)argument)->on;
    prctl(PR_SET_TIMERSLACK, 1); /* or every delay would be 50 microseconds too long */
    turn result = {0};
    lock_take(&team->guard);
    for (int64_t index = choose(team, NOBODY, training_time(team)); index != NOBODY;) {
        lock_release(&team->guard);
        take_turn(team, &team->all->members[index], on, &result);
        lock_take(&team->guard);
        const double now = training_time(team);
        index = choose(team, settle(team, (uint32_t)index, &result, now) ? index : NOBODY, now);
    }
    if (team->all->seconds == 0)
        team->all->seconds = training_time(team);
    lock_release(&team->guard);
    return NULL;
}

/* What the main thread does meanwhile. It takes the lock only when it has something to do. */
static void watch(pool *team) {
    progress shown = progress_start();
    for (bool told = false; bell_count(&team->done) == 0; bell_wait(&team->done, 0, watch_period, false)) {
        if (interrupt_signal() && !told) {
            told = team->all->stopping = true;
            lock_take(&team->guard);
            bell_ring(&team->wake, true);
            lock_release(&team->guard);
        }
        if (progress_due(&shown)) {
            lock_take(&team->guard);
            progress_read(&shown, team->all, training_time(team));
            lock_release(&team->guard);
            progress_show(&shown);
        }
    }
}

bool threads_execute(run *all, lane *lanes) {
    const uint32_t workers = all->work->set.workers;
    pool team = {.all = all,
                 .places = arena_take(&all->memory, workers, sizeof(place)),
                 .ready = line_create(&all->memory, workers),
                 .delayed = timers_create(&all->memory, workers)};
    all->executor = "threads";
    if (!run_join(all, lanes))
        return false;
    for (uint32_t index = 0; index < workers; index++)
        line_add(&team.ready, 0, index);
    thread *threads = arena_take(&all->memory, all->threads, sizeof *threads);
    uint32_t started = 0;
    lock_take(&team.guard);
    for (; started < all->threads; started++) {
        threads[started] = (thread){.team = &team, .on = &lanes[started]};
        const int problem = pthread_create(&threads[started].id, NULL, serve, &threads[started]);
        if (problem) {
            fail(&all->error, "cannot start thread %u of %u: %s", started + 1, all->threads,
                 strerror(problem));
            finish(&team);
            break;
        }
    }
    team.origin = clock_now();
    lock_release(&team.guard);
    watch(&team);
    while (started > 0)
        pthread_join(threads[--started].id, NULL);
    return all->error.status == STATUS_DONE;
}
